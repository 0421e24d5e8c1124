// The steps that data takes from a node, for a trace and for "Only nearby". Beside a node's own operands and
// users, these lead from a loop's or branch's operands into its regions, and from one turn to the next.

import { gather, getOrCreate } from "./collections";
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
  const dtypeOf = (node: number) => model.form(node).computesIn;
  for (const region of model.page.graphs) {
    const { owner } = region;
    if (owner < 0 || folding.role[owner] === Role.Boundary) continue;
    const [operands, inputs] = [model.operands(owner), model.terminals(region, "input")];
    // A branch's first operand only chooses. A pattern takes one operand apart into any number of inputs.
    const skipped = operands.length - inputs.length;
    const given = (slot: number) => (skipped === 0 || skipped === 1 ? [operands[slot + skipped]] : operands);
    const producers = (value: number) => (value < 0 ? [] : [model.producer[folding.source(value)]]);
    const carried = model.form(owner).isLoop ? model.terminals(region, "output") : [];
    inputs.forEach((input, slot) => {
      for (const from of gather(given(slot), producers)) link(from, input);
      // Formats order a loop's results in their own ways, so any of the same dtype may be the one.
      for (const output of carried) if (dtypeOf(output) === dtypeOf(input)) link(output, input);
    });
  }
  return passages;
}
