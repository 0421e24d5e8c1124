// Which part of a scene a viewport shows.

import { clamp } from "../graph/collections";
import { centreOf, type Point, type Rect, type Scene, type Size } from "./scene";

/** `x` and `y` are the scene's point at the viewport's top left corner. */
export interface Camera extends Point {
  scale: number;
}

const MARGIN = 14;
export const LEGIBLE_SCALE = 0.75;
/** A figure with callouts is of little use in part. */
const FIGURE_SCALE = 0.55;
export const LARGEST_SCALE = 4;

export function toScene(camera: Camera, { x, y }: Point): Point {
  return { x: camera.x + x / camera.scale, y: camera.y + y / camera.scale };
}

export function toScreen(camera: Camera, { x, y, width, height }: Rect): Rect {
  const { scale } = camera;
  return { x: (x - camera.x) * scale, y: (y - camera.y) * scale, width: width * scale, height: height * scale };
}

export function visibleArea(camera: Camera, viewport: Size): Rect {
  return { x: camera.x, y: camera.y, width: viewport.width / camera.scale, height: viewport.height / camera.scale };
}

/** The camera that shows `point` of the scene at `screen`. */
export function pinning(point: Point, screen: Point, scale: number): Camera {
  return { x: point.x - screen.x / scale, y: point.y - screen.y / scale, scale };
}

export function centring(point: Point, viewport: Size, scale: number): Camera {
  return pinning(point, { x: viewport.width / 2, y: viewport.height / 2 }, scale);
}

export function fittingScale(size: Size, viewport: Size): number {
  const room = (length: number) => Math.max(1, length - 2 * MARGIN);
  return Math.min(1, room(viewport.width) / size.width, room(viewport.height) / size.height);
}

export function fitting(rect: Rect, viewport: Size): Camera {
  return centring(centreOf(rect), viewport, fittingScale(rect, viewport));
}

/** The whole scene if it can be read so; else its failure or its inputs, at a legible size. */
export function firstView(scene: Scene, viewport: Size): Camera {
  const [whole, ...boxes] = scene.boxes;
  const least = scene.panels.length ? FIGURE_SCALE : LEGIBLE_SCALE;
  // With its callouts below, a figure is made to be scrolled.
  const isLong = scene.panels.some((panel) => scene.boxes[panel].callout?.tie.kind === "leader");
  if (!boxes.length || fittingScale(scene, viewport) >= (isLong ? LEGIBLE_SCALE : least))
    return fitting(whole, viewport);
  const { card } = scene.annex;
  if (card)
    return centring(
      { x: (card.leader[0] + centreOf(card).x) / 2, y: card.y - viewport.height / 8 },
      viewport,
      LEGIBLE_SCALE,
    );
  const [across, along, breadth] = scene.isHorizontal
    ? (["y", "x", "height"] as const)
    : (["x", "y", "width"] as const);
  const isNearlyWhole = fittingScale(scene, viewport) > 0.55;
  const scale = clamp((viewport[breadth] - 2 * MARGIN) / scene[breadth], least, isNearlyWhole ? 0.8 : 0.9);
  const leaves = boxes.filter((box) => box.shape !== "frame");
  const inputs = scene.nets.map((net) => scene.boxes[net.source]).filter((box) => box.shape === "terminal");
  const start = (inputs.length ? inputs : leaves).reduce((a, b) => (b[along] < a[along] ? b : a));
  const camera = centring(centreOf(whole), viewport, scale);
  const [seen, margin] = [visibleArea(camera, viewport), MARGIN / scale];
  const length = scene.isHorizontal ? "width" : "height";
  if (seen[length] < scene[length] + 2 * margin) camera[along] = start[along] - margin;
  if (seen[breadth] < scene[breadth]) {
    camera[across] = clamp(
      centreOf(start)[across] - seen[breadth] / 2,
      -margin,
      scene[breadth] + margin - seen[breadth],
    );
  }
  return camera;
}
