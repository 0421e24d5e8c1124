// Removes crossings, by putting whole chains and trunks back along their cheapest way through the rows.

import type { Flow } from "./flow";
import { buildGrid, countCells, type Grid, readOrder } from "./grid";
import { joinsEnds, type Layers } from "./layers";
import { NONE, nones, sizeOf } from "./lists";
import { Reinserter } from "./reinsert";

/** Where long trunks make more cells per item than this, the first order stands, and memory stays linear. */
const MOST_CELLS_PER_ITEM = 16;
const SPARE_CELLS = 200_000;
const WORK_PER_ITEM = 4000;
const SPARE_WORK = 4e6;
const REACH = 16;
const ROUNDS = 6;

export function untangle(layers: Layers, flow: Flow, order: Int32Array): Int32Array {
  const { itemCount } = layers;
  if (countCells(layers) > MOST_CELLS_PER_ITEM * itemCount + SPARE_CELLS) return order;
  const grid = buildGrid(layers, flow, order);
  const reinserter = new Reinserter(grid, REACH);
  const mostWork = WORK_PER_ITEM * itemCount + SPARE_WORK;
  const chain = new Int32Array(layers.rowCount);
  for (let round = 0; round < ROUNDS; round++) {
    const tangled = findTangled(grid);
    const { next, follows } = findChains(layers, round % 3);
    for (let head = 0; head < itemCount && reinserter.work < mostWork; head++) {
      if (follows[head]) continue;
      let length = 0;
      let crosses = 0;
      for (let item = head; item !== NONE; item = next[item]) {
        crosses |= tangled[item];
        for (let cell = grid.firstCell[item]; cell < grid.firstCell[item + 1]; cell++) chain[length++] = cell;
      }
      if (crosses) reinserter.reinsert(chain, length);
    }
  }
  return readOrder(grid);
}

function findChains(layers: Layers, kind: number) {
  const { itemCount, upper, above, below } = layers;
  const next = nones(itemCount);
  const follows = new Uint8Array(itemCount);
  for (let item = 0; item < itemCount; item++) {
    const count = sizeOf(above, item);
    if (!kind && count > 1) continue;
    for (let i = 0; i < count && !follows[item]; i++) {
      const link = above.members[above.first[item] + (kind === 2 ? count - 1 - i : i)];
      if (!joinsEnds(layers, link) || sizeOf(below, upper[link]) > 1) continue;
      next[upper[link]] = item;
      follows[item] = 1;
    }
  }
  return { next, follows };
}

function findTangled({ firstCell }: Grid): Uint8Array {
  return new Uint8Array(firstCell.length).fill(1);
}
