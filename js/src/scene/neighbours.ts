// The box that an arrow key leads to.

import { calloutsOf } from "./openings";
import { leavesUnder } from "./queries";
import { centreOf, type Scene } from "./scene";

/** -1 if there is none. */
export function neighbour(scene: Scene, from: number, [dx, dy]: [number, number]): number {
  if (scene.boxes[from].shape === "frame") return leavesUnder(scene, from)[0] ?? -1;
  const [sideways, onwards] = scene.isHorizontal ? [dy, dx] : [dx, dy];
  if (onwards) return alongEdge(scene, from, onwards);
  const across = scene.isHorizontal ? "y" : "x";
  const isThatWay = (panel: number) =>
    (centreOf(scene.boxes[panel])[across] - centreOf(scene.boxes[from])[across]) * sideways > 0;
  const callout = calloutsOf(scene, from).find(isThatWay);
  return callout ? neighbour(scene, callout, [dx, dy]) : beside(scene, from, sideways);
}

function nearest(candidates: number[], distance: (index: number) => number): number {
  return candidates.reduce((best, index) => (best < 0 || distance(index) < distance(best) ? index : best), -1);
}

function alongEdge(scene: Scene, from: number, direction: number): number {
  // A line that leaves a callout ends at its frame, and goes on from the box that the callout explains.
  const ends = scene.wires
    .filter((wire) => wire.target >= 0)
    .map((wire) => [scene.nets[wire.net].source, wire.target].map((end) => scene.boxes[end].callout?.anchor ?? end));
  const [near, far] = direction > 0 ? [0, 1] : [1, 0];
  const centre = centreOf(scene.boxes[from]);
  const distance = (index: number) =>
    Math.hypot(centreOf(scene.boxes[index]).x - centre.x, centreOf(scene.boxes[index]).y - centre.y);
  return nearest(
    ends.filter((pair) => pair[near] === from && pair[far] !== from).map((pair) => pair[far]),
    distance,
  );
}

function beside(scene: Scene, from: number, direction: number): number {
  const [across, along] = scene.isHorizontal ? (["y", "x"] as const) : (["x", "y"] as const);
  const offset = (index: number, axis: "x" | "y") =>
    centreOf(scene.boxes[index])[axis] - centreOf(scene.boxes[from])[axis];
  const candidates = scene.boxes.flatMap((box, index) =>
    box.shape !== "frame" && offset(index, across) * direction > 1 ? index : [],
  );
  return nearest(candidates, (index) => Math.abs(offset(index, across)) + 4 * Math.abs(offset(index, along)));
}
