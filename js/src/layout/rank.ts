// Gives each node a row. Row 0 is for the frame's entries and the last row for its exits, even with no frame.
// A forward edge goes down at least one row, and a back edge never goes down.

import type { Graph } from "./graph";
import { NONE, sizeOf } from "./lists";

export interface Ranking {
  row: Int32Array;
  rowCount: number;
}

const MOST_ROWS_TO_HOIST = 24;
const LONGEST_SHELF = 6;
/** About how many rows are as tall as one box is wide. */
const ROWS_PER_WIDTH = 4;

export function rank(graph: Graph): Ranking {
  const row = new Int32Array(graph.nodeCount);
  const shelf = shelves(graph);
  let lastRow = 1;
  for (let box = graph.firstBox; box < graph.firstExit; box++) {
    row[box] = earliestRow(graph, row, box) + (shelf.get(box) ?? 0);
    lastRow = Math.max(lastRow, row[box] + 1);
  }
  row.fill(lastRow, graph.firstExit);
  sinkToConsumers(graph, row);
  hoistBranches(graph, row);
  for (const [box, rows] of shelf) row[box] = 1 + rows;
  return { row, rowCount: lastRow + 1 };
}

/** Many boxes whose only line is to or from one port of the frame fill a block, not one endless row. Gives their rows. */
function shelves({ firstBox, firstExit, source, target, incoming, outgoing }: Graph): Map<number, number> {
  const byPort = new Map<number, number[]>();
  for (let edge = 0; edge < source.length; edge++) {
    const [box, port] = source[edge] < firstBox ? [target[edge], source[edge]] : [source[edge], target[edge]];
    if (box >= firstExit || (port >= firstBox && port < firstExit)) continue;
    if (sizeOf(incoming, box) + sizeOf(outgoing, box) === 1 && !byPort.get(port)?.push(box)) byPort.set(port, [box]);
  }
  const shelf = new Map<number, number>();
  for (const boxes of byPort.values()) {
    if (boxes.length <= LONGEST_SHELF) continue;
    const perRow = 2 * Math.ceil(Math.sqrt(boxes.length / ROWS_PER_WIDTH) / 2);
    for (const [at, box] of boxes.entries()) shelf.set(box, Math.floor(at / perRow));
  }
  return shelf;
}

function earliestRow({ source, target, incoming, outgoing }: Graph, row: Int32Array, box: number): number {
  let earliest = 1;
  for (let i = incoming.first[box]; i < incoming.first[box + 1]; i++) {
    const from = source[incoming.members[i]];
    if (from < box) earliest = Math.max(earliest, row[from] + 1);
  }
  for (let i = outgoing.first[box]; i < outgoing.first[box + 1]; i++) {
    const to = target[outgoing.members[i]];
    if (to < box) earliest = Math.max(earliest, row[to]);
  }
  return earliest;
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

/** Lifts short branches to their fork. That is how papers draw them, and it saves crossings. */
function hoistBranches(graph: Graph, row: Int32Array): void {
  const { source, incoming } = graph;
  // An entry with one user is like a source: a mask's box stays by the block that it feeds.
  const isFork = (from: number, box: number) =>
    from < box && (from >= graph.firstBox || sizeOf(graph.outgoing, from) > 1);
  for (let box = graph.firstBox; box < graph.firstExit; box++) {
    // A box that only back edges feed is a source too, and sources stay by their consumers.
    let isFed = false;
    for (let i = incoming.first[box]; i < incoming.first[box + 1]; i++)
      isFed ||= isFork(source[incoming.members[i]], box);
    if (!isFed) continue;
    const earliest = earliestRow(graph, row, box);
    if (row[box] - earliest <= MOST_ROWS_TO_HOIST) row[box] = earliest;
  }
}
