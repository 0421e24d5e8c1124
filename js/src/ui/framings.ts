// Cameras that depend only on what is shown and on the room, never on where the reader came from.

import { type Camera, centring, firstView, fittingScale, LEGIBLE_SCALE } from "../scene/camera";
import { countByBox, leavesUnder } from "../scene/queries";
import { boundsOf, centreOf, type Rect, type Size } from "../scene/scene";
import { canTour, isWithin, showing, touring } from "../scene/sight";
import type { Shown } from "./shown";

export const areaOf = (size: Size): Rect => ({ x: 0, y: 0, ...size });

export function boxesOfNodes({ scene, model }: Shown, ids: string[]): Rect[] {
  return [...countByBox(scene, model.nodesOf(ids)).keys()].map((index) => scene.boxes[index]);
}

/** The selected boxes, and the closed ones that hold something selected, in the order of the drawing. */
export function chosenBoxes({ emphasis }: Shown): number[] {
  return [...emphasis.selected, ...emphasis.holding].sort((a, b) => a - b);
}

/** The first view, unless that would leave the selection out of sight. */
export function aroundSelection(shown: Shown, room: Size): Camera {
  const { scene } = shown;
  const camera = firstView(scene, room);
  const leaves = chosenBoxes(shown).flatMap((index) => leavesUnder(scene, index).map((leaf) => scene.boxes[leaf]));
  if (!leaves.length || leaves.some((box) => isWithin(camera, box, areaOf(room)))) return camera;
  return centring(centreOf(leaves[0]), room, camera.scale);
}

/** At the middle of `middle` if `clear` has room for it there. */
export function centredOn(boxes: Rect[], middle: Rect, clear: Rect, scale: number): Camera {
  const bounds = boundsOf(boxes);
  const camera = centring(centreOf(bounds), middle, boxes.length > 1 ? fittingScale(bounds, clear) : scale);
  camera.x -= middle.x / camera.scale;
  camera.y -= middle.y / camera.scale;
  return showing(camera, bounds, clear);
}

/** A tour's step: the whole drawing if it can be read, else what is highlighted, with its notes. */
export function presenting(shown: Shown, room: Size): Camera {
  const { scene } = shown;
  const chosen = chosenBoxes(shown);
  if (!chosen.length || fittingScale(scene, room) >= LEGIBLE_SCALE) return firstView(scene, room);
  const withNote = (index: number) => {
    const box = scene.boxes[index];
    return box.note ? boundsOf([box, box.note]) : box;
  };
  const rects = chosen.flatMap((index) => {
    const { note, shape, reach } = scene.boxes[index];
    if (canTour(withNote(index), room) || shape !== "frame")
      return fittingScale(reach, room) >= LEGIBLE_SCALE ? reach : withNote(index);
    return [...(note ? [note] : []), ...leavesUnder(scene, index).map(withNote)];
  });
  return rects.length ? touring(rects, room) : firstView(scene, room);
}
