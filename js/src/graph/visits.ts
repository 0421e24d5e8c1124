// Orders the parts of one group so that lines run forwards. A module that is entered twice would make a
// cycle between closed groups, so it is cut into one part per visit.

import { range } from "./collections";
import type { Subgraph } from "./subgraph";

export interface Part<Label> {
  label: Label;
  /** In execution order. */
  nodes: number[];
}

/** Per part, the other parts that feed it. The model's own back edges are left out. */
export function predecessorsOfParts(subgraph: Subgraph, parts: number[][]): number[][] {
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

export function inVisitOrder<Label>(subgraph: Subgraph, parts: Part<Label>[]): Part<Label>[] {
  const nodes = parts.map((part) => part.nodes);
  const predecessors = predecessorsOfParts(subgraph, nodes);
  if (predecessors.every((others, part) => others.every((other) => other < part))) return parts;
  return strongComponents(predecessors).flatMap((component) => {
    const members = component.map((index) => parts[index]);
    return members.length > 1 ? cutIntoVisits(subgraph, members) : members;
  });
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

interface Visit<Label> extends Part<Label> {
  position: number;
  isConsumed: boolean;
}

/** A node joins its module's latest visit unless it needs something that came of that visit or after it. */
function cutIntoVisits<Label>(subgraph: Subgraph, parts: Part<Label>[]): Part<Label>[] {
  const inOrder = parts.flatMap((part) => part.nodes.map((node) => ({ node, part }))).sort((a, b) => a.node - b.node);
  const latest = new Map<Part<Label>, Visit<Label>>();
  const visitOf = new Map<number, Visit<Label>>();
  let clock = 0;
  for (const { node, part } of inOrder) {
    const sources = subgraph.linksInto(node).flatMap(({ from }) => visitOf.get(from) ?? []);
    const previous = latest.get(part);
    const mustMove = !previous || sources.some((source) => source.position > previous.position);
    const mayJoin = previous && !(mustMove && previous.isConsumed);
    const visit = mayJoin ? previous : { label: part.label, nodes: [], position: 0, isConsumed: false };
    if (mustMove) visit.position = ++clock;
    visit.nodes.push(node);
    for (const source of sources) if (source !== visit) source.isConsumed = true;
    latest.set(part, visit);
    visitOf.set(node, visit);
  }
  return [...new Set(visitOf.values())].sort((a, b) => a.position - b.position);
}
