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
  /** Per node that forks into a fan, the node at which all its branches have met, or `nodeCount` if none do. */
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
const SIDE_ENTRY = 600;
/** Branches that never meet are a fan if they are about as long, like the heads of a detector. */
const HEAD_RATIO = 0.6;

export function findFlow(graph: Graph, layers: Layers): Flow {
  const { nodeCount, firstExit, target, height, outgoing } = graph;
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

  const { fanEnd, startsBranch } = findFans(graph, layers, mainEdge, length);

  const spine: number[] = [];
  for (let node = findStart(graph, layers, mainEdge); node !== NONE && node < nodeCount; ) {
    spine.push(node);
    node = fanEnd[node] !== NONE || mainEdge[node] === NONE ? fanEnd[node] : target[mainEdge[node]];
  }
  return { mainEdge, depth, fanEnd, startsBranch, spine };
}

/** Where the longest way starts, but masks and the like, which join a stream from the side, count for less. */
function findStart(graph: Graph, { top }: Layers, mainEdge: Int32Array): number {
  const { nodeCount, firstBox, firstExit, source, target, value, sourceOffset, targetOffset, incoming } = graph;
  const lastRowUsed = new Int32Array(graph.valueCount);
  const isFed = new Uint8Array(nodeCount);
  for (let edge = 0; edge < source.length; edge++) {
    lastRowUsed[value[edge]] = Math.max(lastRowUsed[value[edge]], top[target[edge]]);
    if (source[edge] < target[edge]) isFed[target[edge]] = 1;
  }
  const isStream = (edge: number) => {
    const node = target[edge];
    if (graph.isBroadcast[edge]) return false;
    if (Number.isNaN(targetOffset[edge])) return lastRowUsed[value[edge]] === top[node];
    return mainEdge[node] !== NONE && Math.abs(targetOffset[edge] - sourceOffset[mainEdge[node]]) < 1;
  };
  const hasStream = new Uint8Array(nodeCount);
  for (let edge = 0; edge < source.length; edge++) {
    const from = source[edge];
    const isLeaf = from >= firstBox && !sizeOf(incoming, from) && Number.isNaN(targetOffset[edge]);
    if (!isLeaf && isStream(edge)) hasStream[target[edge]] = 1;
  }

  const score = new Float64Array(nodeCount).fill(EXIT_LENGTH, firstExit);
  let start = NONE;
  for (let node = firstExit - 1; node >= 0; node--) {
    const edge = mainEdge[node];
    score[node] = graph.height[node] + STEP;
    if (edge !== NONE) {
      const joinsFromSide = graph.isBroadcast[edge] || (hasStream[target[edge]] && !isStream(edge));
      score[node] += score[target[edge]] - (joinsFromSide ? SIDE_ENTRY : 0);
      if (node < firstBox) score[node] += EXIT_LENGTH / 2;
    }
    if (!isFed[node] && (start === NONE || score[node] >= score[start])) start = node;
  }
  return start;
}

function findFans(graph: Graph, { top }: Layers, mainEdge: Int32Array, length: Float64Array) {
  const { nodeCount, target, outgoing } = graph;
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
    if (graph.isArm || sizeOf(outgoing, node) < 2 || mainEdge[node] === NONE) continue;
    const main = target[mainEdge[node]];
    if (top[main] !== top[node] + 1) continue;
    for (let i = outgoing.first[node]; i < outgoing.first[node + 1]; i++) {
      const edge = outgoing.members[i];
      if (target[edge] === main || top[target[edge]] !== top[main]) continue;
      let end = meeting(main, target[edge], top[node] + MOST_FAN_ROWS);
      if (end === NONE && length[main] < MOST_FAN_ROWS * STEP && length[target[edge]] > HEAD_RATIO * length[main]) {
        end = nodeCount;
      }
      // A shorter branch into a junction is a shortcut, and runs beside the spine.
      if (end === NONE || (graph.isJunction[end] && length[target[edge]] <= length[main] - STEP)) continue;
      startsBranch[edge] = startsBranch[mainEdge[node]] = 1;
      const known = fanEnd[node];
      if (known === NONE || known === nodeCount || (end < nodeCount && top[end] > top[known])) fanEnd[node] = end;
    }
  }
  return { fanEnd, startsBranch };
}
