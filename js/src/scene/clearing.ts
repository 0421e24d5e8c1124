// Where something that lies over the drawing hides the least of it.

import { clamp } from "../graph/collections";
import { type Camera, toScene, toScreen } from "./camera";
import { visitBoxes } from "./queries";
import { inflated, type Point, type Rect, type Scene, type Size } from "./scene";

/** Far out there are thousands, and no room between them to find. */
const MOST_AVOIDED = 200;
const GAP = 10;
const EDGE = 4;
/** Hiding this many square pixels of boxes is as bad as lying one pixel further from the pointer. */
const HIDDEN_PER_PIXEL = 4;

/** On the screen, the closed boxes and notes that meet `area`. */
export function solidsIn(scene: Scene, camera: Camera, area: Rect): Rect[] {
  const solids: Rect[] = [];
  const inScene = { ...toScene(camera, area), width: area.width / camera.scale, height: area.height / camera.scale };
  visitBoxes(scene, inScene, (box) => {
    if (solids.length >= MOST_AVOIDED) return false;
    if (box.shape !== "frame") solids.push(toScreen(camera, box));
    if (box.note) solids.push(toScreen(camera, box.note));
    return true;
  });
  return solids.filter((solid) => sharedArea(solid, area) > 0);
}

function sharedArea(a: Rect, b: Rect): number {
  const width = Math.min(a.x + a.width, b.x + b.width) - Math.max(a.x, b.x);
  const height = Math.min(a.y + a.height, b.y + b.height) - Math.max(a.y, b.y);
  return width > 0 && height > 0 ? width * height : 0;
}

/** The corner for a card of `size` that is near `pointer`, off it, within `room`, and on as little of `solids` as can be. */
export function clearSpot(size: Size, pointer: Point, room: Size, solids: Rect[]): Point {
  const around = inflated({ ...pointer, width: 0, height: 0 }, GAP);
  // A best spot touches something: each side of the card is tried against each edge.
  const starts = (at: "x" | "y", length: "width" | "height") => {
    const flush = [around, ...solids].flatMap((rect) => [rect[at] + rect[length] + GAP, rect[at] - GAP - size[length]]);
    const within = [...flush, pointer[at] - size[length] / 2].map((start) =>
      clamp(start, EDGE, room[length] - size[length] - EDGE),
    );
    return [...new Set(within.map((start) => 2 * Math.round(start / 2)))];
  };
  const ys = starts("y", "height");
  let [best, least] = [pointer, Infinity];
  for (const x of starts("x", "width")) {
    for (const y of ys) {
      const card = { x, y, width: size.width, height: size.height };
      let cost = Math.hypot(
        clamp(pointer.x, x, x + size.width) - pointer.x,
        clamp(pointer.y, y, y + size.height) - pointer.y,
      );
      if (cost >= least || sharedArea(card, around)) continue;
      for (let at = 0; at < solids.length && cost < least; at++)
        cost += sharedArea(card, solids[at]) / HIDDEN_PER_PIXEL;
      if (cost < least) [best, least] = [{ x, y }, cost];
    }
  }
  return least < Infinity ? best : { x: EDGE, y: EDGE };
}
