// Chooses the links to draw straight: at most one into and one out of each item.
// None crosses another or a trunk, so the columns that they form can always be placed side by side.

import type { Flow } from "./flow";
import type { Graph } from "./graph";
import { joinsEnds, type Layers } from "./layers";
import { groupBy, listOf, NONE, nones, sizeOf, sortList } from "./lists";

/** Returns each item's straight link from above, or NONE. `position` is an item's index in the order. */
export function align(graph: Graph, layers: Layers, flow: Flow, position: Int32Array): Int32Array {
  const { itemCount, linkCount, upper, lower, above } = layers;
  const { nodeCount } = graph;
  const edgeCount = graph.source.length;
  const usable = findUsable(layers, position);
  const straight = nones(itemCount);
  const topTaken = new Uint8Array(itemCount);
  const bottomTaken = new Uint8Array(itemCount);
  const isFree = (link: number) => usable[link] && !bottomTaken[upper[link]] && !topTaken[lower[link]];
  const take = (link: number) => {
    if (!isFree(link)) return;
    straight[lower[link]] = link;
    bottomTaken[upper[link]] = topTaken[lower[link]] = 1;
  };
  const feedOf = (trunk: number) => trunk - nodeCount + edgeCount;

  // A side input's box, such as a mask's, tucks in by its user, and does not stand out beyond the line that feeds it.
  const isOnSpine = new Set(flow.spine);
  for (let edge = 0; edge < edgeCount; edge++) {
    const [from, to] = [graph.source[edge], graph.target[edge]];
    const isLong = from < graph.firstBox && layers.top[to] > 2 && to < graph.firstExit;
    if (isLong && sizeOf(graph.outgoing, from) === 1 && sizeOf(above, to) === 1 && !isOnSpine.has(to)) usable[edge] = 0;
  }

  const onSpine = new Uint8Array(linkCount);
  for (const node of flow.spine) {
    const edge = flow.mainEdge[node];
    if (edge === NONE || flow.fanEnd[node] !== NONE || !usable[edge]) continue;
    for (const link of upper[edge] === node ? [edge] : [edge, feedOf(upper[edge])]) {
      take(link);
      onSpine[link] = 1;
    }
  }

  // Of a fan, only the middle one of an odd number of branches is straight.
  const takeMiddle = (links: Int32Array, end: Int32Array) => {
    if (links.length % 2) take(links.sort((a, b) => position[end[a]] - position[end[b]])[links.length >> 1]);
  };
  const endsFan = new Uint8Array(nodeCount);
  for (let node = 0; node < nodeCount; node++) {
    const end = flow.fanEnd[node];
    if (end === NONE) continue;
    takeMiddle(
      listOf(graph.outgoing, node).filter((edge) => flow.startsBranch[edge]),
      lower,
    );
    bottomTaken[node] = 1;
    if (end === nodeCount || endsFan[end]) continue;
    takeMiddle(listOf(above, end).slice(), upper);
    topTaken[end] = endsFan[end] = 1;
  }

  const isMain = new Uint8Array(linkCount);
  for (let node = 0; node < nodeCount; node++) {
    const edge = flow.mainEdge[node];
    if (edge === NONE) continue;
    isMain[edge] = 1;
    if (upper[edge] !== node) isMain[feedOf(upper[edge])] = 1;
  }
  for (const mainOnly of [true, false]) {
    for (let item = 0; item < itemCount; item++) {
      let best = NONE;
      for (let i = above.first[item]; i < above.first[item + 1]; i++) {
        const link = above.members[i];
        if (!isFree(link) || (mainOnly && !isMain[link])) continue;
        if (best === NONE || flow.depth[upper[link]] > flow.depth[upper[best]]) best = link;
      }
      if (best !== NONE) take(best);
    }
  }

  dropCrossing(layers, position, straight, onSpine);
  return straight;
}

/** 1 on the links that join two ends with no passing trunk between them. */
function findUsable(layers: Layers, position: Int32Array): Uint8Array {
  const { rowCount, itemCount, top, bottom, upper, lower } = layers;
  const links = groupBy(layers.channel, rowCount);
  const starting = groupBy(top.subarray(0, itemCount), rowCount);
  const ending = groupBy(bottom.subarray(0, itemCount), rowCount);
  // A Fenwick tree, by position, of the trunks that pass the channel.
  const passing = new Int32Array(itemCount + 1);
  const add = (item: number, change: number) => {
    if (top[item] < bottom[item]) for (let i = position[item] + 1; i <= itemCount; i += i & -i) passing[i] += change;
  };
  const passingLeftOf = (item: number) => {
    let count = 0;
    for (let i = position[item]; i > 0; i -= i & -i) count += passing[i];
    return count;
  };

  const usable = new Uint8Array(layers.linkCount);
  for (let row = 0; row < rowCount; row++) {
    for (let i = starting.first[row]; i < starting.first[row + 1]; i++) add(starting.members[i], 1);
    for (let i = ending.first[row]; i < ending.first[row + 1]; i++) add(ending.members[i], -1);
    for (let i = links.first[row]; i < links.first[row + 1]; i++) {
      const link = links.members[i];
      usable[link] = +(joinsEnds(layers, link) && passingLeftOf(upper[link]) === passingLeftOf(lower[link]));
    }
  }
  return usable;
}

/** Of straight links that cross, the spine's is kept, else the leftmost. */
function dropCrossing(layers: Layers, position: Int32Array, straight: Int32Array, onSpine: Uint8Array): void {
  const channels = groupBy(
    straight.map((link) => (link === NONE ? NONE : layers.channel[link])),
    layers.rowCount,
  );
  const from = (item: number) => position[layers.upper[straight[item]]];
  const byStart = (a: number, b: number) => from(a) - from(b);
  for (let row = 0; row < layers.rowCount; row++) {
    if (sizeOf(channels, row) < 2) continue;
    sortList(channels, row, byStart);
    let limit = Infinity;
    for (let i = channels.first[row]; i < channels.first[row + 1]; i++) {
      if (onSpine[straight[channels.members[i]]]) limit = position[channels.members[i]];
    }
    for (let i = channels.first[row], reached = NONE; i < channels.first[row + 1]; i++) {
      const item = channels.members[i];
      if (position[item] < reached || position[item] > limit) straight[item] = NONE;
      else reached = position[item];
      if (reached === limit) limit = Infinity;
    }
  }
}
