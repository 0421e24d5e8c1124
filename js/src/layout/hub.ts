// A frame's hub, such as the Loop below its body, stands in the middle of the frame with its exits.

import type { Graph } from "./graph";
import type { Layers } from "./layers";
import { listOf } from "./lists";

/** Moves it only if it has its row and the exits to itself, so that nothing can be in the way. */
export function centreHub(graph: Graph, layers: Layers, x: Float64Array, hub: number): void {
  const { itemCount, top, bottom } = layers;
  const { firstExit, nodeCount } = graph;
  const exits = new Set(listOf(graph.outgoing, hub).map((edge) => graph.target[edge]));
  const moved = [hub, ...exits];
  if (moved.some((node) => node !== hub && node < firstExit)) return;
  let [left, right] = [Infinity, -Infinity];
  for (let item = 0; item < itemCount; item++) {
    if (item === hub || exits.has(item)) continue;
    if (bottom[item] >= top[hub]) return;
    left = Math.min(left, x[item]);
    right = Math.max(right, x[item] + (item < nodeCount ? graph.width[item] + graph.marginRight[item] : 0));
  }
  if (left > right) return;
  const shift = Math.round((left + right - graph.width[hub]) / 2 - x[hub]);
  for (const node of moved) x[node] += shift;
}
