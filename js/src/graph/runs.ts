// Runs: the drawn members of one of Python's stacks, or numbered inputs or outputs of one type.

import { gather, getOrCreate, groupBy } from "./collections";
import { type Child, type Group, type Hierarchy, isGroup, nodesOf } from "./hierarchy";
import { inForwardOrder } from "./ordering";

/** A child on its own, or a run of two or more. */
export type Entry = Child | Child[];

const FEWEST_TERMINALS = 4;
const MOST_BOXES_OF_TREE = 5;

/** `past.3.key` and `past.7.value` have one stem. */
const stem = (name: string) => name.replace(/(\d[._])[a-z]+$/, "$1").replace(/\d+/g, "#");

export class Runs {
  private readonly entriesByGroup = new Map<Group, Entry[]>();

  constructor(private readonly hierarchy: Hierarchy) {}

  /** The children of `group` in an order where lines run forwards, with each run as one entry. */
  entries(group: Group): Entry[] {
    return getOrCreate(this.entriesByGroup, group, () => this.stackTerminals(this.stackGroups(group.children)));
  }

  private stackGroups(children: Child[]): Entry[] {
    const runs = [...groupBy(children, (child) => (isGroup(child) && child.stack) || child).values()];
    if (runs.length === children.length) return children;
    const ordered = inForwardOrder(this.hierarchy.subgraph, runs, (run) => gather(run, nodesOf));
    const position = new Map(children.map((child, index) => [child, index]));
    // Plumbing that is shown between its members takes a run apart.
    return ordered.flatMap((cycle): Entry[] => {
      const [run] = cycle;
      if (cycle.length === 1) return [run.length > 1 ? run : run[0]];
      return cycle.flat().sort((a, b) => (position.get(a) as number) - (position.get(b) as number));
    });
  }

  private stackTerminals(entries: Entry[]): Entry[] {
    const { model } = this.hierarchy.subgraph;
    const isCandidate = (entry: Entry): entry is number => {
      if (typeof entry !== "number" || model.page.marks[entry]) return false;
      const { kind, inputNames, outputTypes } = model.form(entry);
      const isTerminal = (kind === "input" && !inputNames.length) || (kind === "output" && !outputTypes.length);
      return isTerminal && /[\d.]/.test(model.name(entry));
    };
    const likeness = (node: number) =>
      `${model.form(node).kind} ${model.results(node).map((value) => model.typeIndex(value))} ${stem(model.name(node))}`;
    const runOf = new Map<Entry, number[]>();
    const root = (node: number) => `${model.form(node).kind} ${model.name(node).split(".")[0]}`;
    const candidates = entries.filter(isCandidate);
    for (const run of groupBy(candidates, likeness).values()) {
      if (run.length >= FEWEST_TERMINALS) for (const node of run) runOf.set(node, run);
    }
    // The leaves of one tree, such as the gradients of all weights, are one run whatever their types.
    const boxesOf = (nodes: number[]) => new Set(nodes.map((node) => runOf.get(node) ?? node)).size;
    const most = boxesOf(candidates) > MOST_BOXES_OF_TREE ? FEWEST_TERMINALS - 1 : MOST_BOXES_OF_TREE;
    for (const tree of groupBy(candidates, root).values()) {
      if (boxesOf(tree) > most) for (const node of tree) runOf.set(node, tree);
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
