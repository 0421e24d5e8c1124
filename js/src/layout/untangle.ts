// Orders the items from left to right with few crossings. From a depth-first order, it puts whole chains and trunks
// back along their cheapest way through the rows. A small level tries harder, and keeps the best that it has seen.

import { crossingCost, findTangled } from "./crossings";
import type { Flow } from "./flow";
import type { Graph } from "./graph";
import { arrange, buildGrid, countCells, type Grid, readOrder } from "./grid";
import { joinsEnds, type Layers } from "./layers";
import { NONE, nones, sizeOf } from "./lists";
import { depthFirstOrder } from "./order";
import { Reinserter } from "./reinsert";

/** Where long trunks make more cells than these allow, the first order stands, and memory stays linear. */
const CELLS_PER_ITEM = 16;
const SPARE_CELLS = 100_000;
const WORK_PER_ITEM = 2500;
const SPARE_WORK = 2e6;
/** In items and links. */
const SMALL_LEVEL = 400;
/** Each round's way with ties: stay, or lean left or right to get off a plateau. */
const SMALL_ROUNDS = [0, 0, 0, -1, 1, 0];
const LARGE_ROUNDS = [-1, 1];

export function untangle(graph: Graph, layers: Layers, flow: Flow): Int32Array {
  const { itemCount } = layers;
  let best = depthFirstOrder(graph, layers, false);
  if (countCells(layers) > CELLS_PER_ITEM * itemCount + SPARE_CELLS) return best;
  const grid = buildGrid(layers, flow);
  arrange(grid, best);
  const isSmall = itemCount + layers.linkCount <= SMALL_LEVEL;
  const reinserter = new Reinserter(grid, isSmall ? 24 : 8, WORK_PER_ITEM * itemCount + SPARE_WORK);
  if (!isSmall) {
    for (const [round, lean] of LARGE_ROUNDS.entries()) sweep(layers, grid, reinserter, round, lean);
    return readOrder(grid);
  }

  let least = crossingCost(grid);
  for (const mirrored of [false, true]) {
    if (mirrored && least) arrange(grid, depthFirstOrder(graph, layers, true));
    for (let round = 0; round < SMALL_ROUNDS.length && least; round++) {
      sweep(layers, grid, reinserter, round, SMALL_ROUNDS[round]);
      const cost = crossingCost(grid);
      if (cost >= least) continue;
      least = cost;
      best = readOrder(grid);
    }
  }
  return best;
}

/** Reinserts each chain that crosses something. The chains differ from round to round. */
function sweep(layers: Layers, grid: Grid, reinserter: Reinserter, round: number, lean: number): void {
  const tangled = findTangled(grid);
  const { next, follows } = findChains(layers, round % 3);
  const chain = new Int32Array(layers.rowCount);
  for (let head = 0; head < layers.itemCount; head++) {
    if (follows[head]) continue;
    let length = 0;
    let crosses = 0;
    for (let item = head; item !== NONE; item = next[item]) {
      crosses |= tangled[item];
      for (let cell = grid.firstCell[item]; cell < grid.firstCell[item + 1]; cell++) chain[length++] = cell;
    }
    if (crosses) reinserter.reinsert(chain, length, lean);
  }
}

const THROUGH_LAST_OPERANDS = 1;
const UNBRANCHED = 2;

/** Splits the items into chains. Unless `kind` says otherwise, these go through first operands. */
function findChains(layers: Layers, kind: number) {
  const { itemCount, upper, above, below } = layers;
  const next = nones(itemCount);
  const follows = new Uint8Array(itemCount);
  for (let item = 0; item < itemCount; item++) {
    const count = sizeOf(above, item);
    for (let i = 0; i < count && !follows[item]; i++) {
      const link = above.members[above.first[item] + (kind === THROUGH_LAST_OPERANDS ? count - 1 - i : i)];
      if (!joinsEnds(layers, link) || next[upper[link]] !== NONE) continue;
      if (kind === UNBRANCHED && (count > 1 || sizeOf(below, upper[link]) > 1)) continue;
      next[upper[link]] = item;
      follows[item] = 1;
    }
  }
  return { next, follows };
}
