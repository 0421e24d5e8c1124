// Where the callouts go round the overview. As in the layout, the flow runs along y; a left-to-right figure is this
// transposed.

import { clamp, groupBy, maximum, range } from "../graph/collections";
import { LEGIBLE } from "../graph/first-screen";
import { boundsOf, type Callout, type Point, type Rect, type Size } from "./scene";

/** Panel 0 is the overview, and a callout comes after the panel that holds its anchor. */
export interface Panel extends Size {
  /** How much of its width a note takes. */
  margin: number;
  parent: number;
  /** Relative to the parent's corner. */
  anchor: Rect;
}

export interface Board extends Size {
  corners: Point[];
  /** None for the overview. */
  ties: (Callout["tie"] | null)[];
}

const BEAM_LENGTH = 36;
const PANEL_GAP = 16;
const LEADER_GAP = 9;
const CORNER = 8;
/** How much broader the left side may be than the right before the figure reads backwards. */
const LEANING = 150;
/** Above this scale a figure is easy to read, so that a tidier board beats a larger one. */
const AMPLE_SCALE = 0.92;
/** Every way to share this many of the overview's callouts between its two sides is tried. */
const MOST_TRIED = 6;

export function scaleIn(size: Size, room: Size): number {
  return Math.min(1, room.width / size.width, room.height / size.height);
}

/** Callouts stand on either side of the overview, or after it where that is clearly larger, as on a phone. */
export function boardOf(panels: Panel[], room: Size): Board {
  const [{ width, height }] = panels;
  if (panels.length === 1) return { width, height, corners: [{ x: 0, y: 0 }], ties: [null] };
  const outermost = range(1, panels.length).filter((panel) => !panels[panel].parent);
  const merit = (board: Board) => Math.min(AMPLE_SCALE, scaleIn(board, room));
  let best = after(panels);
  let most = merit(best) * 0.85 - 0.1 * Math.min(1, room.width / room.height) * merit(best);
  for (const choice of range(0, 2 ** Math.min(MOST_TRIED, outermost.length))) {
    const onLeft = new Set(outermost.filter((_, at) => (choice >> (at % MOST_TRIED)) & 1));
    const board = beside(panels, onLeft);
    // A beam should be short and level. The figure reads from the left, so the heavier side is the right.
    const detour = (panel: number) => {
      const [x, top, , bottom, edge, end, , start] = (board.ties[panel] as Callout["tie"]).points;
      return Math.abs(edge - x) + Math.abs(start + end - top - bottom) / 8 + (onLeft.has(panel) ? 40 : 0);
    };
    const detours = outermost.reduce((sum, panel) => sum + (detour(panel) / board.width) ** 2, 0);
    const isBackwards = board.corners[0].x > board.width - board.corners[0].x - width + LEANING;
    const value = merit(board) * (1 - Math.min(0.5, detours / 2)) * (isBackwards ? 0.9 : 1);
    if (value > most) [best, most] = [board, value];
  }
  // A short overview leaves room below it for one callout of a callout.
  for (const tucked of outermost.length === 1 ? range(2, panels.length).reverse() : []) {
    if (panels[tucked].parent !== outermost[0] || panels.some(({ parent }) => parent === tucked)) continue;
    const board = beside(panels, new Set(), tucked);
    if (scaleIn(best, room) < LEGIBLE && scaleIn(board, room) >= LEGIBLE) best = board;
  }
  return best;
}

/** A column for each depth, on each side. A callout is as level with its anchor as the others allow. */
function beside(panels: Panel[], onLeft: Set<number>, tucked?: number): Board {
  const columnOf = [0];
  for (const panel of range(1, panels.length)) {
    const outer = columnOf[panels[panel].parent];
    columnOf.push(panel === tucked ? 0 : outer + (Math.sign(outer) || (onLeft.has(panel) ? -1 : 1)));
  }
  const columns = [...groupBy(panels.keys(), (panel) => columnOf[panel])].sort(([a], [b]) => Math.abs(a) - Math.abs(b));
  const lengthOf = (column: number[]) =>
    column.reduce((sum, panel) => sum + panels[panel].height + PANEL_GAP, -PANEL_GAP);
  const height = maximum(columns, ([, column]) => lengthOf(column));
  const [[, first]] = columns;
  let [left, right] = [0, maximum(first, (panel) => panels[panel].width)];
  const corners: Point[] = [];
  let top = Math.round((height - lengthOf(first)) / 2);
  for (const panel of first) {
    corners[panel] = { x: right - panels[panel].width, y: top };
    top += panels[panel].height + PANEL_GAP;
  }
  for (const [side, column] of columns.slice(1)) {
    const middleOf = (panel: number) => anchorOf(panels, corners, panel).y + panels[panel].anchor.height / 2;
    column.sort((a, b) => middleOf(a) - middleOf(b));
    const tops = stacked(
      column.map((panel) => ({ middle: middleOf(panel), length: panels[panel].height })),
      height,
    );
    column.forEach((panel, at) => {
      corners[panel] = { x: side > 0 ? right + BEAM_LENGTH : left - BEAM_LENGTH - panels[panel].width, y: tops[at] };
    });
    const breadth = BEAM_LENGTH + maximum(column, (panel) => panels[panel].width);
    if (side > 0) right += breadth;
    else left -= breadth;
  }
  for (const corner of corners) corner.x -= left;
  const ties = panels.map(({ width, margin, height: length }, panel): Callout["tie"] | null => {
    if (!panel) return null;
    const [from, { x, y }] = [anchorOf(panels, corners, panel), corners[panel]];
    // Both ends reach under the rounded corners.
    const [start, end] = columnOf[panel] > 0 ? [from.x + from.width - 2, x + 2] : [from.x + 2, x + width - margin - 2];
    // The beam that leaves the overview stays above a callout under that.
    const floor = tucked && panels[tucked].parent === panel ? corners[tucked].y - PANEL_GAP : Infinity;
    const lower = clamp(floor, y + from.height, y + length - 3);
    const points = [start, from.y + 2, start, from.y + from.height - 2, end, lower, end, y + 3];
    return { kind: "beam", points };
  });
  return { width: right - left, height, corners, ties };
}

/** The tops of lengths that keep their order within `height`, each as near its wanted middle as it can be. */
function stacked(parts: { middle: number; length: number }[], height: number): number[] {
  // Parts that would overlap move as one block, to the mean of what its members want.
  const blocks: { count: number; sum: number; length: number }[] = [];
  const topOf = ({ count, sum, length }: (typeof blocks)[number]) => clamp(sum / count, 0, height + PANEL_GAP - length);
  for (const { middle, length } of parts) {
    let block = { count: 1, sum: middle - length / 2, length: length + PANEL_GAP };
    for (let above = blocks.at(-1); above && topOf(above) + above.length > topOf(block); above = blocks.at(-1)) {
      const sum = above.sum + block.sum - block.count * above.length;
      block = { count: above.count + block.count, sum, length: above.length + block.length };
      blocks.pop();
    }
    blocks.push(block);
  }
  const tops: number[] = [];
  for (const block of blocks) {
    let top = Math.floor(topOf(block));
    for (const { length } of parts.slice(tops.length, tops.length + block.count)) {
      tops.push(top);
      top += length + PANEL_GAP;
    }
  }
  return tops;
}

/** One column, with a leader down its side from each anchor to its callout. */
function after(panels: Panel[]): Board {
  const breadth = maximum(panels, (panel) => panel.width);
  let top = 0;
  const corners = panels.map(({ width, height }) => {
    const corner = { x: Math.round((breadth - width) / 2), y: top };
    top += height + 2 * PANEL_GAP;
    return corner;
  });
  // Per lane, the stretches that are taken. A later callout's leader passes outside those that it overtakes.
  const lanes: Rect[][] = [];
  const ties = panels.map(({ width, margin }, panel): Callout["tie"] | null => {
    if (!panel) return null;
    const from = anchorOf(panels, corners, panel);
    const [start, end] = [from.y + from.height / 2, corners[panel].y + 2 * CORNER];
    const stretch = boundsOf([start, end].map((y) => ({ x: 0, y, width: 0, height: 0 })));
    const lane = lanes.findLastIndex((taken) => taken.some(({ y, height }) => y + height > start)) + 1;
    lanes[lane] = [...(lanes[lane] ?? []), stretch];
    const x = breadth + (lane + 1) * LEADER_GAP;
    return {
      kind: "leader",
      points: [from.x + from.width, start, x, start, x, end, corners[panel].x + width - margin, end],
    };
  });
  return { width: breadth + lanes.length * LEADER_GAP + 2, height: top - 2 * PANEL_GAP, corners, ties };
}

function anchorOf(panels: Panel[], corners: Point[], panel: number): Rect {
  const { parent, anchor } = panels[panel];
  return { ...anchor, x: corners[parent].x + anchor.x, y: corners[parent].y + anchor.y };
}
