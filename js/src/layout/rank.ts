// Gives each node a row. Row 0 is for the frame's entries and the last row for its exits, even with no frame.
// A forward edge goes down at least one row, and a back edge never goes down.

import type { Graph } from "./graph";
import { listOf, NONE, sizeOf } from "./lists";

export interface Ranking {
  row: Int32Array;
  rowCount: number;
}

/** Branches start side by side in levels up to this size. In larger ones that only costs width. */
const MOST_BOXES_TO_HOIST = 200;
const MOST_ROWS_TO_HOIST = 12;

export function rank(graph: Graph): Ranking {
  const row = earliestRows(graph);
  let lastRow = 1;
  for (let box = graph.firstBox; box < graph.firstExit; box++) lastRow = Math.max(lastRow, row[box] + 1);
  row.fill(lastRow, graph.firstExit);
  sinkToConsumers(graph, row);
  if (graph.firstExit - graph.firstBox <= MOST_BOXES_TO_HOIST) hoistBranches(graph, row);
  return { row, rowCount: lastRow + 1 };
}

function earliestRows({ nodeCount, firstBox, firstExit, source, target, incoming, outgoing }: Graph): Int32Array {
  const row = new Int32Array(nodeCount);
  for (let box = firstBox; box < firstExit; box++) {
    let earliest = 1;
    for (let i = incoming.first[box]; i < incoming.first[box + 1]; i++) {
      const from = source[incoming.members[i]];
      if (from < box) earliest = Math.max(earliest, row[from] + 1);
    }
    for (let i = outgoing.first[box]; i < outgoing.first[box + 1]; i++) {
      const to = target[outgoing.members[i]];
      if (to < box) earliest = Math.max(earliest, row[to]);
    }
    row[box] = earliest;
  }
  return row;
}

/** As late as possible, which keeps drawings narrow. A box that feeds no other stays by its producers. */
function sinkToConsumers({ firstBox, firstExit, source, target, incoming, outgoing }: Graph, row: Int32Array): void {
  for (let box = firstExit - 1; box >= firstBox; box--) {
    let latest = NONE;
    for (let i = outgoing.first[box]; i < outgoing.first[box + 1]; i++) {
      const to = target[outgoing.members[i]];
      if (to > box && to < firstExit && (latest === NONE || row[to] <= latest)) latest = row[to] - 1;
    }
    if (latest === NONE) continue;
    for (let i = incoming.first[box]; i < incoming.first[box + 1]; i++) {
      const from = source[incoming.members[i]];
      if (from > box) latest = Math.min(latest, row[from]);
    }
    row[box] = latest;
  }
}

/** Lifts short branches to their fork, as papers draw them, each box with the leaves that feed only it. */
function hoistBranches({ firstBox, firstExit, source, target, incoming, outgoing }: Graph, row: Int32Array): void {
  const isLeaf = (node: number) => node >= firstBox && !sizeOf(incoming, node) && sizeOf(outgoing, node) === 1;
  for (let box = firstBox; box < firstExit; box++) {
    const producers = Array.from(listOf(incoming, box), (edge) => source[edge]);
    const inner = producers.filter((node) => !isLeaf(node));
    if (!inner.length || producers.some((node) => node >= box)) continue;
    if (listOf(outgoing, box).some((edge) => target[edge] <= box)) continue;
    const earliest = inner.reduce((most, node) => Math.max(most, row[node] + 1), producers.some(isLeaf) ? 2 : 1);
    if (row[box] - earliest > MOST_ROWS_TO_HOIST) continue;
    row[box] = earliest;
    for (const leaf of producers.filter(isLeaf)) row[leaf] = earliest - 1;
  }
}
