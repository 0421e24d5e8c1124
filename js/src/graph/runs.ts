// Runs: consecutive groups of one structure, or numbered inputs or outputs of one type. They can be stacked.

import { getOrCreate, groupBy } from "./collections";
import { Role } from "./folding";
import { type Child, type Group, type Hierarchy, isGroup, nodesOf } from "./hierarchy";
import { predecessorsOfParts } from "./visits";

/** A child on its own, or a run of two or more. */
export type Entry = Child | Child[];

const FEWEST_TERMINALS = 4;
/** How many other children may lie between two groups of a run. */
const LONGEST_GAP = 32;

const stem = (name: string) => name.replace(/\d+/g, "#");

export class Runs {
  private readonly entriesByGroup = new Map<Group, Entry[]>();
  private readonly signatures = new Map<Group, number[]>();

  constructor(private readonly hierarchy: Hierarchy) {}

  /** The children of `group` in an order where lines run forwards, with each run as one entry. */
  entries(group: Group): Entry[] {
    return getOrCreate(this.entriesByGroup, group, () => this.stackTerminals(this.stackGroups(group.children)));
  }

  private stackGroups(children: Child[]): Entry[] {
    if (children.filter(isGroup).length < 2) return children;
    const predecessors = predecessorsOfParts(this.hierarchy.subgraph, children.map(nodesOf));
    const entries: Entry[] = [];
    for (let start = 0; start < children.length; ) {
      // What lies between two members goes before the run, or after it if the run feeds it.
      const members = new Set([start]);
      const fed = new Set<number>();
      let last = start;
      for (let at = start + 1; isGroup(children[start]) && at < children.length && at - last <= LONGEST_GAP; at++) {
        const isBlocked = predecessors[at].some((other) => fed.has(other));
        const isChained = predecessors[at].includes(last);
        if (!isBlocked && this.continues(children[last] as Group, children[at], isChained)) {
          members.add(at);
          last = at;
        } else if (isBlocked || predecessors[at].some((other) => members.has(other))) fed.add(at);
      }
      const between = children.slice(start, last + 1).map((child, offset) => ({ child, at: start + offset }));
      const run = between.filter(({ at }) => members.has(at)).map(({ child }) => child);
      for (const { child, at } of between) if (!members.has(at) && !fed.has(at)) entries.push(child);
      entries.push(run.length > 1 ? run : run[0]);
      for (const { child, at } of between) if (fed.has(at)) entries.push(child);
      start = last + 1;
    }
    return entries;
  }

  private continues(last: Group, next: Child, isChained: boolean): boolean {
    if (!isGroup(next) || last.kind !== "scope" || next.kind !== "scope" || last.caption || next.caption) return false;
    if (last.className !== next.className) return false;
    // Side by side, `query` and `key` are alike but are no repetition.
    if (!isChained && (last.name === next.name || stem(last.name) !== stem(next.name))) return false;
    const [a, b] = [this.signature(last), this.signature(next)];
    return a.length === b.length && a.every((entry, index) => entry === b[index]);
  }

  /** Operators, attributes, types and wiring of what is left after folding. NaN never matches. */
  private signature(group: Group): number[] {
    return getOrCreate(this.signatures, group, () => {
      const { model, folding } = this.hierarchy.subgraph;
      const nodes = group.nodes.filter((node) => folding.role[node] === Role.Drawn);
      const position = new Map(nodes.map((node, index) => [node, index]));
      const outside = new Map<number, number>();
      const signature: number[] = nodes.length ? [] : [Number.NaN];
      for (const node of nodes) {
        signature.push(model.page.marks[node] ? Number.NaN : model.form(node).structure);
        for (const operand of model.operands(node)) {
          const value = folding.source(operand);
          const producer = model.producer[value];
          const inside = position.get(producer);
          if (value < 0) signature.push(-1);
          else if (inside !== undefined) signature.push(-2, inside, value - model.firstValue[producer]);
          else if (folding.role[producer] === Role.Inline) signature.push(-3, model.form(producer).structure);
          else if (folding.role[producer] === Role.Folded) signature.push(-4, model.typeIndex(value));
          else
            signature.push(-5, model.typeIndex(value), outside.get(value) ?? outside.set(value, outside.size).size - 1);
        }
      }
      return signature;
    });
  }

  private stackTerminals(entries: Entry[]): Entry[] {
    const { model } = this.hierarchy.subgraph;
    const isCandidate = (entry: Entry): entry is number => {
      if (typeof entry !== "number" || model.page.marks[entry]) return false;
      const { kind, inputNames, outputTypes } = model.form(entry);
      const isTerminal = (kind === "input" && !inputNames.length) || (kind === "output" && !outputTypes.length);
      return isTerminal && /\d/.test(model.name(entry));
    };
    const likeness = (node: number) =>
      `${model.form(node).kind} ${model.results(node).map((value) => model.typeIndex(value))} ${stem(model.name(node))}`;
    const runOf = new Map<Entry, number[]>();
    for (const run of groupBy(entries.filter(isCandidate), likeness).values()) {
      if (run.length >= FEWEST_TERMINALS) for (const node of run) runOf.set(node, run);
    }
    return runOf.size ? [...new Set(entries.map((entry) => runOf.get(entry) ?? entry))] : entries;
  }
}

/** `layers.1` and `layers.31` give `layers.1–31`; names that differ in more than a number are both kept. */
export function rangeName(first: string, last: string): string {
  if (first === last) return first;
  const [a, b] = [first.split(/(\d+)/), last.split(/(\d+)/)];
  const differing = a.flatMap((part, index) => (part === b[index] ? [] : [index]));
  if (a.length !== b.length || differing.length > 1 || differing[0] % 2 === 0) return `${first} – ${last}`;
  return a.map((part, index) => (part === b[index] ? part : `${part}–${b[index]}`)).join("");
}

/** The inverse of `rangeName`, which also takes a typed hyphen. */
export function rangeEnds(name: string): [string, string] | null {
  const named = name.split(" – ");
  if (named.length === 2) return [named[0], named[1]];
  const numbered = /^(.*\D|)(\d+)[–-](\d+)(.*)$/s.exec(name);
  return numbered && [numbered[1] + numbered[2] + numbered[4], numbered[1] + numbered[3] + numbered[4]];
}
