// Where the lines that enter a frame arrive, and whether they could come in through its left side instead.

import { FRAME, type Level, type LevelLayout } from "../level";
import { LEAD_IN, TRACK_GAP } from "../spacing";
import { type Spot, sketchOf } from "./sketch";

export interface Inlet {
  /** How far down the frame the line's first user is, from 0 to 1. */
  depth: number;
  /** Where it could cross the left side. */
  sideY: number | null;
}

const MOST_SIDE_USERS = 4;

export function inletOf(level: Level, layout: LevelLayout, entry: number): Inlet {
  const users = edgesFrom(level, entry).map((edge) => layout.y[level.targetBox[edge]] ?? layout.height);
  const [path] = sidePaths(level, layout, entry)?.values() ?? [];
  return { depth: users.reduce((a, b) => Math.min(a, b), layout.height) / layout.height, sideY: path?.[0].y ?? null };
}

/** By edge, a path from the frame's left side to the left side of each user. Null if anything is in the way. */
export function sidePaths(level: Level, layout: LevelLayout, entry: number): Map<number, Spot[]> | null {
  const edges = edgesFrom(level, entry);
  const users = edges.map((edge) => level.targetBox[edge]);
  // Only on a closed group do the inputs have no order.
  if (layout.shape !== "straight" || !users.every((box) => level.freeInputOrder[box])) return null;
  if (!users.length || users.length > MOST_SIDE_USERS || new Set(users).size < users.length) return null;
  const ends = users.map((box) => ({ x: layout.x[box], y: layout.y[box] + level.height[box] / 2 }));
  const [top, bottom] = [Math.min(...ends.map(({ y }) => y)), Math.max(...ends.map(({ y }) => y))];
  const forkX = Math.min(...ends.map(({ x }) => x)) - LEAD_IN;
  // The title of a left-to-right frame lies along this side.
  if (forkX < (top < bottom ? TRACK_GAP : 0) || top < (level.frame?.minHeight ?? 0)) return null;

  const others = sketchOf(layout).paths.filter((_, edge) => !edges.includes(edge));
  const meetsBox = (right: number, from: number, to: number) =>
    layout.x.some(
      (x, box) => x < right && layout.y[box] < to && layout.y[box] + level.height[box] + level.marginBottom[box] > from,
    );
  const runsBeside = (axis: keyof Spot, at: number, from: number, to: number) => {
    const other = axis === "x" ? "y" : "x";
    const isBeside = (a: Spot, b: Spot) =>
      a[axis] === b[axis] &&
      Math.abs(a[axis] - at) < TRACK_GAP &&
      Math.min(a[other], b[other]) < to + TRACK_GAP &&
      Math.max(a[other], b[other]) > from - TRACK_GAP;
    return others.some((path) => path.some((spot, index) => index > 0 && isBeside(path[index - 1], spot)));
  };
  if (ends.some(({ x, y }) => meetsBox(x, y - TRACK_GAP, y + TRACK_GAP) || runsBeside("y", y, 0, x))) return null;
  if (top < bottom && (meetsBox(forkX + TRACK_GAP, top, bottom) || runsBeside("x", forkX, top, bottom))) return null;

  const fork = (y: number) => (y === top ? [] : [top, y].map((at) => ({ x: forkX, y: at })));
  return new Map(edges.map((edge, at) => [edge, [{ x: 0, y: top }, ...fork(ends[at].y), ends[at]]]));
}

function edgesFrom({ sourceBox, sourcePort }: Level, entry: number): number[] {
  return [...sourceBox.keys()].filter((edge) => sourceBox[edge] === FRAME && sourcePort[edge] === entry);
}
