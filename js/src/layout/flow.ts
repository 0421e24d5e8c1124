// Finds what a reader follows: each item's main way on, the spine of the level, and its fans.
// A fan is a fork whose branches start in the next row and soon meet again. It is drawn symmetrically.

import type { Graph } from "./graph";
import type { Layers } from "./layers";
import { NONE, nones, sizeOf } from "./lists";

export interface Flow {
  /** Per node, the edge that starts its longest way down. */
  mainEdge: Int32Array;
  /** Per item, the length of the longest way to it. */
  depth: Float64Array;
  /** Per node that forks into a fan, the node at which all its branches have met. */
  fanEnd: Int32Array;
  /** 1 on the edges that start a fan's branches. */
  startsBranch: Uint8Array;
  /** The nodes of the longest way through the level, but for those inside fans. */
  spine: number[];
}

const MOST_FAN_ROWS = 32;
/** What a box adds to a way's length, beside its height. */
const STEP = 40;
/** Makes any way to a frame's exit longer than those that end inside. */
const EXIT_LENGTH = 1e9;

export function findFlow(graph: Graph, layers: Layers): Flow {
  const { nodeCount, firstBox, firstExit, target, height, outgoing } = graph;
  const mainEdge = nones(nodeCount);
  const length = new Float64Array(nodeCount).fill(EXIT_LENGTH, firstExit);
  for (let node = firstExit - 1; node >= 0; node--) {
    for (let i = outgoing.first[node]; i < outgoing.first[node + 1]; i++) {
      const edge = outgoing.members[i];
      if (target[edge] <= node || length[target[edge]] <= length[node]) continue;
      length[node] = length[target[edge]];
      mainEdge[node] = edge;
    }
    length[node] += height[node] + STEP;
  }

  const depth = new Float64Array(layers.itemCount);
  for (let node = 0; node < nodeCount; node++) {
    depth[node] += height[node] + STEP;
    for (let i = outgoing.first[node]; i < outgoing.first[node + 1]; i++) {
      const to = target[outgoing.members[i]];
      if (to > node) depth[to] = Math.max(depth[to], depth[node]);
    }
  }
  for (let link = target.length; link < layers.linkCount; link++) depth[layers.lower[link]] = depth[layers.upper[link]];

  const { fanEnd, startsBranch } = findFans(graph, layers, mainEdge);

  let start = NONE;
  for (let node = 0; node < firstExit; node++) {
    if (node === firstBox && start !== NONE && mainEdge[start] !== NONE) break;
    if (start === NONE || length[node] > length[start]) start = node;
  }
  const spine: number[] = [];
  for (let node = start; node !== NONE; ) {
    spine.push(node);
    node = fanEnd[node] !== NONE || mainEdge[node] === NONE ? fanEnd[node] : target[mainEdge[node]];
  }
  return { mainEdge, depth, fanEnd, startsBranch, spine };
}

function findFans({ nodeCount, target, outgoing }: Graph, { top }: Layers, mainEdge: Int32Array) {
  const meeting = (first: number, second: number, lastRow: number) => {
    let a = first;
    let b = second;
    while (a !== b) {
      const edge = mainEdge[top[a] < top[b] ? a : b];
      if (edge === NONE || top[target[edge]] > lastRow) return NONE;
      if (top[a] < top[b]) a = target[edge];
      else b = target[edge];
    }
    return a;
  };

  const fanEnd = nones(nodeCount);
  const startsBranch = new Uint8Array(target.length);
  for (let node = 0; node < nodeCount; node++) {
    if (sizeOf(outgoing, node) < 2 || mainEdge[node] === NONE) continue;
    const main = target[mainEdge[node]];
    if (top[main] !== top[node] + 1) continue;
    for (let i = outgoing.first[node]; i < outgoing.first[node + 1]; i++) {
      const edge = outgoing.members[i];
      if (target[edge] === main || top[target[edge]] !== top[main]) continue;
      const end = meeting(main, target[edge], top[node] + MOST_FAN_ROWS);
      if (end === NONE) continue;
      startsBranch[edge] = startsBranch[mainEdge[node]] = 1;
      if (fanEnd[node] === NONE || top[end] > top[fanEnd[node]]) fanEnd[node] = end;
    }
  }
  return { fanEnd, startsBranch };
}
