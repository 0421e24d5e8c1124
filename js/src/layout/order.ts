// A first left-to-right order: depth first from the results, in operand order, which draws any tree with no crossing.
// It is one order of all items, and each row shows its own in that order. So two trunks never cross.

import type { Graph } from "./graph";
import type { Layers } from "./layers";
import { sizeOf } from "./lists";

/** If `mirrored`, it is built from the right, so a shared value starts by its last use, not its first. */
export function depthFirstOrder(graph: Graph, layers: Layers, mirrored: boolean): Int32Array {
  const { itemCount, firstRiser, top, upper, above, below } = layers;
  const { incoming, source } = graph;
  // The latest result goes first, so that the lines to earlier exits nest around it.
  const madeAt = (node: number) =>
    node >= graph.firstExit && sizeOf(incoming, node) ? top[source[incoming.members[incoming.first[node]]]] : top[node];
  const results: number[] = [];
  for (let node = 0; node < graph.nodeCount; node++)
    if (!sizeOf(below, node) && sizeOf(above, node)) results.push(node);
  const leadsOn = (node: number) => Number(graph.isArm && node >= graph.firstExit);
  results.sort((a, b) => leadsOn(b) - leadsOn(a) || madeAt(b) - madeAt(a));

  const order = new Int32Array(itemCount);
  const seen = new Uint8Array(itemCount);
  const stack: number[] = [];
  let size = 0;
  const visit = (start: number) => {
    for (let item: number | undefined = start; item !== undefined; item = stack.pop()) {
      if (seen[item]) continue;
      seen[item] = 1;
      order[size++] = item;
      if (item >= firstRiser) continue;
      const first = above.first[item];
      const last = above.first[item + 1] - 1;
      for (let i = 0; i <= last - first; i++) stack.push(upper[above.members[mirrored ? first + i : last - i]]);
    }
  };
  results.forEach(visit);
  // What is left ends in a cycle, or has no edge.
  for (let node = graph.nodeCount - 1; node >= 0; node--) if (sizeOf(above, node)) visit(node);
  for (let item = 0; item < itemCount; item++) if (!seen[item]) visit(item);
  return mirrored ? order.reverse() : order;
}
