// What a reader is looking at, and the least change of camera that brings something into an area of the screen.

import { clamp } from "../graph/collections";
import { type Camera, centring, fittingScale, LEGIBLE_SCALE, pinning, toScene, toScreen } from "./camera";
import { boundsOf, centreOf, overlaps, type Point, type Rect, type Scene, type Size } from "./scene";

const MARGIN = 14;
/** A tour goes this far out to show a box with its note, as on a phone. All text is still drawn. */
const SMALLEST_TOURING_SCALE = 0.5;

export function intersection(a: Rect, b: Rect): Rect {
  const [x, y] = [Math.max(a.x, b.x), Math.max(a.y, b.y)];
  const width = Math.max(0, Math.min(a.x + a.width, b.x + b.width) - x);
  return { x, y, width, height: Math.max(0, Math.min(a.y + a.height, b.y + b.height) - y) };
}

export function isWithin(camera: Camera, rect: Rect, area: Rect): boolean {
  const seen = toScreen(camera, rect);
  const shared = intersection(seen, area);
  return shared.width > seen.width - 1 && shared.height > seen.height - 1;
}

export function isInSight(camera: Camera, rect: Rect, area: Rect): boolean {
  return overlaps(toScreen(camera, rect), area);
}

/** Of `candidates`, the box nearest to the middle of `area`, or -1. One that is in sight goes first. */
export function mostCentral(scene: Scene, candidates: Iterable<number>, camera: Camera, area: Rect): number {
  const middle = toScene(camera, centreOf(area));
  const beyond = (area.width + area.height) / camera.scale;
  let [best, least] = [-1, Infinity];
  for (const index of candidates) {
    const box = scene.boxes[index];
    const { x, y } = centreOf(box);
    const distance = Math.hypot(x - middle.x, y - middle.y) + (isInSight(camera, box, area) ? 0 : beyond);
    if (distance < least) [best, least] = [index, distance];
  }
  return best;
}

/** Pans as little as shows all of `rect`. Where it is too large, it fills the area. */
export function showing(camera: Camera, rect: Rect, area: Rect): Camera {
  const seen = toScreen(camera, rect);
  const shift = (at: "x" | "y", length: "width" | "height") => {
    const [toStart, toEnd] = [area[at] - seen[at], area[at] + area[length] - seen[at] - seen[length]];
    if (toStart <= 0 && toEnd >= 0) return 0;
    const margin = clamp((area[length] - seen[length]) / 2, 0, MARGIN);
    return clamp(0, Math.min(toStart + margin, toEnd - margin), Math.max(toStart + margin, toEnd - margin));
  };
  const { x, y, scale } = camera;
  return { x: x - shift("x", "width") / scale, y: y - shift("y", "height") / scale, scale };
}

/** The same, but it first zooms out about `pivot` if that lets all of `rect` be read. */
export function showingWhole(camera: Camera, rect: Rect, area: Rect, pivot: Point): Camera {
  const scale = Math.min((area.width - 2 * MARGIN) / rect.width, (area.height - 2 * MARGIN) / rect.height);
  const zooms = scale >= LEGIBLE_SCALE && scale < camera.scale && !isWithin(camera, rect, area);
  return showing(zooms ? pinning(toScene(camera, pivot), pivot, scale) : camera, rect, area);
}

/** As many of `rects`, from the first on, as can be read together. */
export function touring(rects: Rect[], viewport: Size): Camera {
  let bounds = rects[0];
  const least = Math.min(LEGIBLE_SCALE, fittingScale(bounds, viewport));
  for (const rect of rects) {
    const wider = boundsOf([bounds, rect]);
    if (fittingScale(wider, viewport) < least) break;
    bounds = wider;
  }
  return centring(centreOf(bounds), viewport, Math.max(SMALLEST_TOURING_SCALE, fittingScale(bounds, viewport)));
}

export function canTour(rect: Rect, viewport: Size): boolean {
  return fittingScale(rect, viewport) >= SMALLEST_TOURING_SCALE;
}
