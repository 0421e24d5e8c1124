// A layout in a form that is easy to cut, move and join, and the way back from it.

import { FRAME, type Level, type LevelLayout } from "../level";
import { LEAD_IN } from "../spacing";

export interface Spot {
  x: number;
  y: number;
}

export interface Sketch {
  /** The top left corner of each box. */
  corners: Spot[];
  /** Per edge. A path may list points that are no corners. */
  paths: Spot[][];
  entries: Spot[];
  exits: Spot[];
}

export interface Row {
  top: number;
  /** Below the margins of its boxes. Between here and the next track there are only vertical lines. */
  bottom: number;
  boxes: number[];
}

export class Extent {
  left = Infinity;
  top = Infinity;
  right = -Infinity;
  bottom = -Infinity;

  addX(x: number): void {
    this.left = Math.min(this.left, x);
    this.right = Math.max(this.right, x);
  }

  add({ x, y }: Spot): void {
    this.addX(x);
    this.top = Math.min(this.top, y);
    this.bottom = Math.max(this.bottom, y);
  }

  addBox(level: Level, box: number, corner: Spot): void {
    this.add(corner);
    this.add({
      x: corner.x + level.width[box] + level.marginRight[box],
      y: corner.y + level.height[box] + level.marginBottom[box],
    });
  }
}

export function sketchOf({ x, y, firstPoint, points, entryX, exitX, height }: LevelLayout): Sketch {
  const paths: Spot[][] = [];
  for (let edge = 0; edge + 1 < firstPoint.length; edge++) {
    paths.push([]);
    for (let at = firstPoint[edge]; at < firstPoint[edge + 1]; at++)
      paths[edge].push({ x: points[2 * at], y: points[2 * at + 1] });
  }
  return {
    corners: Array.from(x, (left, box) => ({ x: left, y: y[box] })),
    paths,
    entries: Array.from(entryX, (at) => ({ x: at, y: 0 })),
    exits: Array.from(exitX, (at) => ({ x: at, y: height })),
  };
}

export function spotsOf({ corners, paths, entries, exits }: Sketch): Spot[] {
  return [corners, ...paths, entries, exits].flat();
}

/** The rows of a straight layout, from the top, and each box's row. */
export function rowsOf(level: Level, corners: Spot[]): { rows: Row[]; rowOf: number[] } {
  const tops = [...new Set(corners.map(({ y }) => y))].sort((a, b) => a - b);
  const rows = tops.map((top): Row => ({ top, bottom: top, boxes: [] }));
  const numbers = new Map(tops.map((top, row) => [top, row]));
  const rowOf = corners.map(({ y }) => numbers.get(y) as number);
  rowOf.forEach((number, box) => {
    const row = rows[number];
    row.bottom = Math.max(row.bottom, row.top + level.height[box] + level.marginBottom[box]);
    row.boxes.push(box);
  });
  return { rows, rowOf };
}

/** The output port that an edge starts from, numbered over the whole level. */
export function outputOf(level: Level, edge: number): number {
  const box = level.sourceBox[edge];
  return level.sourcePort[edge] + (box === FRAME ? level.outputOffset.length : level.firstOutput[box]);
}

/**
 * Moves the sketch to the origin, or into its frame. Nothing may lie above an entry or below an exit, as their
 * lines are drawn on to the frame. `content` holds the boxes with their margins.
 */
export function finish(level: Level, sketch: Sketch, content: Extent): LevelLayout {
  const { frame, sourceBox, targetBox } = level;
  const paths = sketch.paths.map(cornersOnly);
  paths.forEach((path, edge) => {
    const inside = path.slice(+(sourceBox[edge] === FRAME), path.length - +(targetBox[edge] === FRAME));
    for (const spot of inside) content.add(spot);
  });
  for (const { x } of [...sketch.entries, ...sketch.exits]) content.addX(x);

  const move = { x: -content.left, y: -content.top };
  let [width, height] = [content.right - content.left, content.bottom - content.top];
  if (frame) {
    const { top, right, bottom, left } = frame.padding;
    move.x = sketch.entries.reduce((least, { x }) => Math.max(least, frame.titleWidth - x), move.x + left);
    move.y += Math.max(top, LEAD_IN);
    width = Math.max(content.right + move.x + right, frame.minWidth);
    height = Math.max(content.bottom + move.y + Math.max(bottom, LEAD_IN), frame.minHeight);
  }

  const firstPoint = new Int32Array(paths.length + 1);
  const points: number[] = [];
  paths.forEach((path, edge) => {
    for (const { x, y } of path) points.push(x + move.x, y + move.y);
    if (sourceBox[edge] === FRAME) points[2 * firstPoint[edge] + 1] = 0;
    if (targetBox[edge] === FRAME) points[points.length - 1] = height;
    firstPoint[edge + 1] = points.length / 2;
  });
  const along = (axis: keyof Spot, spots: Spot[]) => Float64Array.from(spots, (spot) => spot[axis] + move[axis]);
  return {
    shape: "straight",
    width,
    height,
    x: along("x", sketch.corners),
    y: along("y", sketch.corners),
    entryX: along("x", sketch.entries),
    exitX: along("x", sketch.exits),
    firstPoint,
    points: new Float64Array(points),
  };
}

/** Parts that were moved apart and joined again may differ by rounding, which this takes out. */
const snapped = (length: number) => Math.round(length * 2 ** 20) / 2 ** 20;

function cornersOnly(path: Spot[]): Spot[] {
  const kept: Spot[] = [];
  for (const spot of path) {
    const [last, before] = [kept[kept.length - 1], kept[kept.length - 2]];
    const [x, y] = [snapped(spot.x), snapped(spot.y)];
    if (x === last?.x && y === last.y) continue;
    if (before && ((before.x === x && last.x === x) || (before.y === y && last.y === y))) kept.pop();
    kept.push({ x, y });
  }
  return kept;
}
