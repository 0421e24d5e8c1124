// A picture for a frame of a given size, such as a slide: the figure is arranged to fill it.

import type { Scene, Size } from "../scene/scene";
import type { Picture } from "./picture";

/** A larger frame only has more pixels: a slide is read from afar. */
const LARGEST_ROOM = 1280 * 720;
/** Rooms of the frame's shape to try, by their size. A larger one shows more, and a smaller one wraps sooner. */
const ZOOMS = [1, 1.2, 0.85, 1.45, 0.7, 1.8, 0.58, 0.48, 2.3, 0.4, 3];
/** What a room gives up for each doubling or halving, as its text is then too small or too much is hidden. */
const ZOOM_COST = 0.2;
const WELL_FILLED = 0.8;
/** So many boxes are drawn the same in any room. */
const MOST_BOXES = 400;

export function fillFrame(size: Size, draw: (room: Size) => Scene, paint: (scene: Scene) => Picture): Picture {
  const base = Math.min(1, Math.sqrt(LARGEST_ROOM / (size.width * size.height)));
  let best: { picture: Picture; score: number } | undefined;
  for (const zoom of ZOOMS) {
    const [width, height] = [size.width, size.height].map((side) => Math.ceil(side * base * zoom));
    const scene = draw({ width, height });
    const picture = paint(scene);
    const score = picture.fill - ZOOM_COST * Math.abs(Math.log2(zoom));
    if (!best || score > best.score) best = { picture, score };
    if (best.picture.fill >= WELL_FILLED || scene.boxes.length > MOST_BOXES) break;
  }
  return (best as NonNullable<typeof best>).picture;
}
