// The rows written out, for counting crossings: a cell for each row of each item, and hops between cells.

import type { Flow } from "./flow";
import type { Layers } from "./layers";
import { groupBy, type Lists, NONE, topologicalOrder } from "./lists";

export interface Grid {
  /** Item `i` has the cells `firstCell[i]` up to `firstCell[i + 1]`, from the top. */
  firstCell: Int32Array;
  item: Int32Array;
  row: Int32Array;
  /** Cells by row, from the left, and each cell's index in `rows.members`. */
  rows: Lists;
  place: Int32Array;
  /** The hops down from each cell, and up. */
  down: Hops;
  up: Hops;
}

/** Cell `c` has the hops `first[c]` up to `first[c + 1]`. */
export interface Hops {
  first: Int32Array;
  /** The cell at the other end, and the order of the port there. */
  far: Int32Array;
  farPort: Float64Array;
  nearPort: Float64Array;
  kind: Uint8Array;
}

/** Kinds of hop; any other link is 0. */
const SPINE = 1;
const TRUNK = 2;
export const KINDS = 3;

export function countCells({ itemCount, top, bottom }: Layers): number {
  let count = itemCount;
  for (let item = 0; item < itemCount; item++) count += bottom[item] - top[item];
  return count;
}

/** The rows are in no order until `arrange` is called. */
export function buildGrid(layers: Layers, flow: Flow): Grid {
  const { itemCount, linkCount, top, bottom, upper, lower, channel } = layers;
  const cellCount = countCells(layers);
  const hopCount = linkCount + cellCount - itemCount;
  const firstCell = new Int32Array(itemCount + 1);
  const item = new Int32Array(cellCount);
  const row = new Int32Array(cellCount);
  const from = new Int32Array(hopCount);
  const to = new Int32Array(hopCount);
  for (let i = 0, cell = 0, hop = linkCount; i < itemCount; i++) {
    for (let r = top[i]; r <= bottom[i]; r++, cell++) {
      item[cell] = i;
      row[cell] = r;
      if (r === bottom[i]) continue;
      from[hop] = cell;
      to[hop++] = cell + 1;
    }
    firstCell[i + 1] = cell;
  }
  for (let link = 0; link < linkCount; link++) {
    from[link] = firstCell[upper[link]] + channel[link] - top[upper[link]];
    to[link] = firstCell[lower[link]] + channel[link] + 1 - top[lower[link]];
  }

  const kinds = new Uint8Array(hopCount).fill(TRUNK, linkCount);
  // Inside a fan, the longest branch counts as the spine.
  for (
    let edge = flow.spine.length ? flow.mainEdge[flow.spine[0]] : NONE;
    edge !== NONE;
    edge = flow.mainEdge[lower[edge]]
  )
    kinds[edge] = SPINE;

  const hops = (near: Int32Array, far: Int32Array, nearPorts: Float64Array, farPorts: Float64Array): Hops => {
    const { first, members } = groupBy(near, cellCount);
    const farPort = new Float64Array(hopCount);
    const nearPort = new Float64Array(hopCount);
    const kind = new Uint8Array(hopCount);
    for (let i = 0; i < hopCount; i++) {
      const hop = members[i];
      members[i] = far[hop];
      kind[i] = kinds[hop];
      if (hop >= linkCount) continue;
      farPort[i] = farPorts[hop];
      nearPort[i] = nearPorts[hop];
    }
    return { first, far: members, farPort, nearPort, kind };
  };
  return {
    firstCell,
    item,
    row,
    rows: groupBy(row, layers.rowCount),
    place: new Int32Array(cellCount),
    down: hops(from, to, layers.upperOffset, layers.portOrder),
    up: hops(to, from, layers.portOrder, layers.upperOffset),
  };
}

export function arrange({ firstCell, row, rows, place }: Grid, order: Int32Array): void {
  const next = rows.first.slice();
  for (let i = 0; i < order.length; i++) {
    for (let cell = firstCell[order[i]]; cell < firstCell[order[i] + 1]; cell++) {
      place[cell] = next[row[cell]]++;
      rows.members[place[cell]] = cell;
    }
  }
}

/** One order of all items that agrees with every row. There is one as long as no two trunks cross. */
export function readOrder({ firstCell, item, row, rows: { members } }: Grid): Int32Array {
  const left: number[] = [];
  const right: number[] = [];
  const lastLeft = new Int32Array(firstCell.length).fill(-1);
  for (let i = 1; i < members.length; i++) {
    const a = item[members[i - 1]];
    const b = item[members[i]];
    if (row[members[i - 1]] !== row[members[i]] || lastLeft[b] === a) continue;
    lastLeft[b] = a;
    left.push(a);
    right.push(b);
  }
  return topologicalOrder(firstCell.length - 1, left, right);
}
