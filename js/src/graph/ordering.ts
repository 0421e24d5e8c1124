// Orders the parts of one group so that lines run forwards.

import { range } from "./collections";
import type { Subgraph } from "./subgraph";

/**
 * `parts` in sets, each after those that feed it. A set of several is a cycle, as only nodes that are usually
 * hidden can make.
 */
export function inForwardOrder<Part>(subgraph: Subgraph, parts: Part[], nodesOf: (part: Part) => number[]): Part[][] {
  const predecessors = parts.length > 1 ? predecessorsOfParts(subgraph, parts.map(nodesOf)) : [];
  if (predecessors.every((others, part) => others.every((other) => other < part))) return parts.map((part) => [part]);
  return strongComponents(predecessors).map((component) => component.sort((a, b) => a - b).map((at) => parts[at]));
}

/** Per part, the other parts that feed it. The model's own back edges are left out. */
function predecessorsOfParts(subgraph: Subgraph, parts: number[][]): number[][] {
  const partOf = subgraph.scratch;
  for (let part = 0; part < parts.length; part++) for (const node of parts[part]) partOf[node] = part;
  const predecessors = parts.map((nodes, part) => {
    const found: number[] = [];
    for (const node of nodes) {
      for (const { from } of subgraph.linksInto(node)) {
        const other = partOf[from];
        if (other >= 0 && other !== part && from < node && other !== found.at(-1)) found.push(other);
      }
    }
    return found;
  });
  for (const nodes of parts) for (const node of nodes) partOf[node] = -1;
  return predecessors;
}

/** Tarjan's algorithm. Each component comes after those that feed it. */
function strongComponents(predecessors: number[][]): number[][] {
  const DONE = predecessors.length + 1;
  const [entered, low, next] = range(0, 3).map(() => new Int32Array(predecessors.length));
  const components: number[][] = [];
  const waiting: number[] = [];
  let clock = 0;
  for (let root = 0; root < predecessors.length; root++) {
    const path = entered[root] ? [] : [root];
    while (path.length) {
      const part = path[path.length - 1];
      if (!entered[part]) {
        entered[part] = low[part] = ++clock;
        waiting.push(part);
      }
      const other = predecessors[part][next[part]];
      if (other === undefined) {
        path.pop();
        if (low[part] !== entered[part]) continue;
        const component = waiting.splice(waiting.lastIndexOf(part));
        for (const member of component) low[member] = DONE;
        components.push(component);
      } else if (entered[other]) {
        low[part] = Math.min(low[part], low[other]);
        next[part]++;
      } else path.push(other);
    }
  }
  return components;
}
