// What is open after the user has acted on a box of a scene.

import type { Opening } from "../graph/state";
import { boxesUnder, outerOf } from "./queries";
import type { Scene } from "./scene";

type Paths = Opening & { expanded: string[] };

/** With a box closed, and all that is open in it or beside it. */
function closed(scene: Scene, index: number): Paths {
  const keys = new Set(boxesUnder(scene, index).map((inner) => scene.boxes[inner].key));
  const stays = (key: string) => !keys.has(key);
  return { expanded: scene.expanded.filter(stays), callouts: scene.callouts.filter(stays) };
}

/** A frame or callout closes. A closed box opens in place, and takes over what its callout showed. */
export function toggled(scene: Scene, index: number): Paths {
  const { shape, key } = scene.boxes[index];
  if (shape === "frame") return closed(scene, index);
  return { expanded: [...scene.expanded, key], callouts: scene.callouts.filter((other) => other !== key) };
}

export function calloutsOf(scene: Scene, anchor: number): number[] {
  return scene.panels.filter((panel) => outerOf(scene, panel) === anchor);
}

/** A group opens beside its box, from closed or from in place. One that is open beside closes. */
export function toggledBeside(scene: Scene, index: number): Paths {
  const { key, shape, isStack, callout } = scene.boxes[index];
  if (callout || calloutsOf(scene, index).length) return closed(scene, index);
  const { expanded, callouts } = shape === "frame" && isStack ? closed(scene, index) : scene;
  return { expanded: expanded.filter((other) => other !== key), callouts: [...callouts, key] };
}

/** The innermost callout with more than one block to show that holds a box or explains it, else the first such. */
export function steppableAt(scene: Scene, index: number): number | undefined {
  const canStep = (box: number) => (scene.boxes[box].callout?.count ?? 0) > 1;
  const around = calloutsOf(scene, index);
  for (let at = index; at > 0; at = outerOf(scene, at)) around.push(at);
  return [...around, ...scene.panels].find(canStep);
}

/** A callout shows the previous or next block, with the same parts open in it. */
export function stepped(scene: Scene, panel: number, way: "previous" | "next"): Paths {
  const moves = new Map(Object.entries(scene.boxes[panel].callout?.[way] ?? {}));
  const inside = new Set(boxesUnder(scene, panel).map((inner) => scene.boxes[inner].key));
  const moved = (keys: string[]) => keys.map((key) => (inside.has(key) ? (moves.get(key) ?? "") : key)).filter(Boolean);
  return { expanded: moved(scene.expanded), callouts: moved(scene.callouts) };
}
