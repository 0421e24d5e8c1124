// The steps that data takes from a node, for a trace and for "Only nearby". Beside a node's own operands and
// users, these lead from a loop's or branch's operands into its regions, and from one turn to the next.

import { getOrCreate } from "./collections";
import { type Folding, Role } from "./folding";

export type Direction = "predecessors" | "successors";

type Passages = Record<Direction, Map<number, number[]>>;

const found = new WeakMap<Folding, Passages>();

export function traceStep(folding: Folding, node: number, direction: Direction): number[] {
  if (!found.has(folding)) found.set(folding, findPassages(folding));
  return folding[direction](node).concat(found.get(folding)?.[direction].get(node) ?? []);
}

function findPassages(folding: Folding): Passages {
  const { model } = folding;
  const passages: Passages = { predecessors: new Map(), successors: new Map() };
  const link = (from: number, to: number) => {
    getOrCreate(passages.successors, from, () => []).push(to);
    getOrCreate(passages.predecessors, to, () => []).push(from);
  };
  for (const [value, input] of model.page.entries) {
    if (folding.role[input] !== Role.Boundary) link(model.producer[folding.source(value)], input);
  }
  for (const [output, input] of model.page.turns) link(output, input);
  return passages;
}
