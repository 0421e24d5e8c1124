// Items joined by straight links move as one column. Columns that see each other in some row keep a distance.

import type { Graph } from "./graph";
import type { Layers } from "./layers";
import { groupBy, NONE, topologicalOrder } from "./lists";
import { Skyline } from "./skyline";
import { BOX_GAP, BOX_LINE_GAP, LINE_GAP } from "./spacing";

export interface Columns {
  count: number;
  /** Per item, its column, and how far its left side is from the column's x. */
  column: Int32Array;
  shift: Float64Array;
  /** `x[right[i]] - x[left[i]] >= distance[i]`. All pairs with a column on the right come before those with it on the left. */
  left: Int32Array;
  right: Int32Array;
  distance: Float64Array;
}

export function buildColumns(
  graph: Graph,
  layers: Layers,
  order: Int32Array,
  straight: Int32Array,
  lowerOffset: Float64Array,
): Columns {
  const { itemCount, top, bottom, upper, upperOffset } = layers;
  const column = new Int32Array(itemCount);
  const shift = new Float64Array(itemCount);
  const downwards = groupBy(top.subarray(0, itemCount), layers.rowCount).members;
  let count = 0;
  for (let i = 0; i < itemCount; i++) {
    const item = downwards[i];
    const link = straight[item];
    column[item] = link === NONE ? count++ : column[upper[link]];
    if (link !== NONE) shift[item] = shift[upper[link]] + upperOffset[link] - lowerOffset[link];
  }

  const lefts: number[] = [];
  const rights: number[] = [];
  const distances: number[] = [];
  const isBox = (item: number) => item >= graph.firstBox && item < graph.firstExit;
  const gaps = [LINE_GAP, BOX_LINE_GAP, BOX_GAP];
  const skyline = new Skyline(layers.rowCount);
  let item = NONE;
  const keepApart = (other: number) => {
    const extent = isBox(other) ? graph.width[other] + graph.marginRight[other] : 0;
    lefts.push(column[other]);
    rights.push(column[item]);
    distances.push(shift[other] + extent + gaps[+isBox(other) + +isBox(item)] - shift[item]);
  };
  for (let i = 0; i < itemCount; i++) {
    item = order[i];
    skyline.cover(top[item], bottom[item] + 1, item, keepApart);
  }

  const left = new Int32Array(lefts.length);
  const right = new Int32Array(lefts.length);
  const distance = new Float64Array(lefts.length);
  const { first, members } = groupBy(lefts, count);
  const fromLeft = topologicalOrder(count, lefts, rights);
  for (let i = 0, pair = 0; i < count; i++) {
    for (let j = first[fromLeft[i]]; j < first[fromLeft[i] + 1]; j++, pair++) {
      left[pair] = fromLeft[i];
      right[pair] = rights[members[j]];
      distance[pair] = distances[members[j]];
    }
  }
  return { count, column, shift, left, right, distance };
}

/** Moves columns right until none is too close to one on its left. A column at minus infinity just follows. */
export function pushRight({ left, right, distance }: Columns, x: Float64Array): Float64Array {
  for (let i = 0; i < left.length; i++) x[right[i]] = Math.max(x[right[i]], x[left[i]] + distance[i]);
  return x;
}

export function pushLeft({ left, right, distance }: Columns, x: Float64Array): Float64Array {
  for (let i = left.length - 1; i >= 0; i--) x[left[i]] = Math.min(x[left[i]], x[right[i]] - distance[i]);
  return x;
}
