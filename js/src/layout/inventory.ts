// Boxes that no line touches, as the tensors of a file of weights. They read as a list: downwards, then in the next
// column.

import type { Level, LevelLayout } from "./level";
import { BOX_GAP } from "./spacing";

const ROW_GAP = 10;
/** A list is one column up to this length, and past it about as wide as a screen is for its height. */
const LONGEST_COLUMN = 640;
const ASPECT = 1.6;

/** The list runs down the page whichever way the level does. */
export function layOutInventory(level: Level, isTransposed: boolean): LevelLayout {
  const { frame } = level;
  const across = level.width.map((size, box) => size + level.marginRight[box]);
  const along = level.height.map((size, box) => size + level.marginBottom[box]);
  const [widths, heights] = isTransposed ? [along, across] : [across, along];
  const page = inColumns(widths, heights);
  const [x, y] = isTransposed ? [page.y, page.x] : [page.x, page.y];
  const [width, height] = isTransposed ? [page.height, page.width] : [page.width, page.height];
  const { top, right, bottom, left } = frame?.padding ?? { top: 0, right: 0, bottom: 0, left: 0 };
  // No line leads in or out, so the frame's own padding would be too tight.
  const [above, below] = frame ? [top + ROW_GAP / 2, Math.max(bottom, right)] : [0, 0];
  return {
    shape: "straight",
    width: Math.max(frame?.minWidth ?? 0, left + width + right),
    height: Math.max(frame?.minHeight ?? 0, above + height + below),
    x: x.map((at) => at + left),
    y: y.map((at) => at + above),
    entryX: new Float64Array(0),
    exitX: new Float64Array(0),
    firstPoint: new Int32Array(1),
    points: new Float64Array(0),
  };
}

function inColumns(widths: Float64Array, heights: Float64Array) {
  const area = widths.reduce((sum, width, box) => sum + (width + BOX_GAP) * (heights[box] + ROW_GAP), 0);
  const total = heights.reduce((sum, height) => sum + height + ROW_GAP, 0);
  const length = total / Math.ceil(total / Math.max(LONGEST_COLUMN, Math.sqrt(area / ASPECT)));
  const [x, y] = [new Float64Array(widths.length), new Float64Array(widths.length)];
  let [left, top, width, height] = [0, 0, 0, 0];
  widths.forEach((size, box) => {
    if (top >= length) [left, top] = [width + BOX_GAP, 0];
    [x[box], y[box]] = [left, top];
    [width, height] = [Math.max(width, left + size), Math.max(height, top + heights[box])];
    top += heights[box] + ROW_GAP;
  });
  return { x, y, width, height };
}
