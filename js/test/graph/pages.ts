// Small pages, written as Python would send them.

import { Folding, Plumbing, Role } from "../../src/graph/folding";
import { Hierarchy, isGroup } from "../../src/graph/hierarchy";
import { Model } from "../../src/graph/model";
import { type Entry, Runs } from "../../src/graph/runs";
import { type Filter, Subgraph } from "../../src/graph/subgraph";
import type { WireGroup, WirePage } from "../../src/graph/wire";

/** A node gives one value, which has its number. */
export interface Sketch {
  id: string;
  from?: string[];
  group?: string;
  role?: Role;
  plumbing?: Plumbing;
  shape?: string;
}

export type GroupSketch = Partial<Omit<WireGroup, "parent">> & { id: string; within?: string };

export function pageOf(nodes: Sketch[], groups: GroupSketch[] = []): WirePage {
  const ids = nodes.map((node) => node.id);
  const groupNumber = (id?: string) => groups.findIndex((group) => group.id === id) + 1;
  const shapes = [...new Set(nodes.map((node) => node.shape ?? "4"))];
  const page = {
    main: "main",
    graphs: [{ name: "main", owner: -1, first: 0, end: nodes.length, root: 0, attrs: [] }],
    scopes: [{ parent: -1, name: "" }],
    types: shapes.map((shape) => ({ dtype: "float32", shape, text: shape })),
    forms: nodes.map(({ id, from = [], shape = "4", role }) => ({
      kind: from.length ? "op" : role === Role.Inline ? "constant" : "input",
      op: id,
      inputNames: from.map(() => ""),
      outputTypes: [shapes.indexOf(shape)],
    })),
    ids,
    names: ids.map(() => 0),
    valueNames: ids.map(() => 0),
    formOf: ids.map((_, number) => number),
    graphOf: ids.map(() => 0),
    scopeOf: ids.map(() => 0),
    operands: nodes.flatMap((node) => (node.from ?? []).map((id) => ids.indexOf(id))),
    groups: [
      { kind: "root", id: "", label: 0, form: 0 },
      ...groups.map((group) => ({
        kind: "scope",
        name: group.id,
        label: 0,
        form: 0,
        ...group,
        parent: groupNumber(group.within),
      })),
    ],
    stacks: [{ label: 0, likeness: "the same", isSame: true }],
    labels: [{ concept: "", tags: [], title: "", detail: "", family: "", isAtom: false }],
    groupOf: nodes.map((node) => groupNumber(node.group)),
    roles: nodes.map((node) => node.role ?? Role.Drawn),
    plumbing: nodes.map((node) => node.plumbing ?? Plumbing.None),
    joins: [],
    marks: {},
    entries: [],
    turns: [],
    edgeMarks: {},
  };
  return page as unknown as WirePage;
}

export function subgraphOf(page: WirePage, filter: Partial<Filter> = {}): Subgraph {
  const model = new Model(page);
  return new Subgraph(new Folding(model), model.function("main"), {
    revealed: [],
    near: null,
    simplify: true,
    hidden: [],
    crop: [],
    ...filter,
  });
}

/** Like `x a(p q) [b(r s) c(t u)]`: nodes, groups, and runs in brackets. */
export function spelled(subgraph: Subgraph): string {
  const hierarchy = new Hierarchy(subgraph);
  const runs = new Runs(hierarchy);
  const spell = (entry: Entry): string => {
    if (Array.isArray(entry)) return `[${entry.map(spell).join(" ")}]`;
    return isGroup(entry) ? `${entry.key}(${runs.entries(entry).map(spell).join(" ")})` : subgraph.model.id(entry);
  };
  return runs.entries(hierarchy.root).map(spell).join(" ");
}
