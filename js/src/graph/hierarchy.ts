// The tree of groups over a subgraph. Among a group's children, lines only run forwards.

import { getOrCreate, groupBy } from "./collections";
import { type Container, containerFinder } from "./containers";
import { nodeTitle } from "./format";
import { withStretches } from "./stretches";
import type { Subgraph } from "./subgraph";
import { inVisitOrder } from "./visits";

export interface Group extends Omit<Container, "kind"> {
  kind: Container["kind"] | "root" | "stretch";
  /** The path, with `#2` and so on where several groups share it. */
  key: string;
  parent: Group | null;
  children: Child[];
  /** The drawn nodes inside, in execution order. */
  nodes: number[];
}

/** A group, or a node. */
export type Child = Group | number;

export function isGroup(child: Child): child is Group {
  return typeof child !== "number";
}

export function nodesOf(child: Child): number[] {
  return isGroup(child) ? child.nodes : [child];
}

type About = Omit<Group, "key" | "parent" | "children" | "nodes">;

function newGroup(
  { kind, path, name, className, caption, owner, depth }: About,
  nodes: number[],
  children: Child[],
): Group {
  return { kind, path, name, className, caption, owner, depth, key: path, parent: null, nodes, children };
}

const WRAPPER_SHARE = 0.85;
const WRAPPER_NAME = /(^|\.)(model|module|transformer|net|network|sequential|functional)(_\d+)?$/;

export class Hierarchy {
  readonly root: Group;
  readonly groups: Group[] = [];
  /** By key and by path. A scope that is no group of its own leads to the group that took its place. */
  readonly byPath = new Map<string, Group[]>();
  /** Per drawn node, its innermost group. */
  readonly groupOf: (Group | undefined)[];
  /** The module's name, for a node that is all there is to its module. */
  readonly moduleName = new Map<number, string>();
  private readonly absorbed: [path: string, into: Child][] = [];
  private readonly containersOf: (node: number) => Container[];

  constructor(readonly subgraph: Subgraph) {
    this.groupOf = new Array(subgraph.model.size);
    this.containersOf = containerFinder(subgraph.folding);
    const top = { path: "", name: "", className: "", caption: "", owner: -1, depth: 0 };
    this.root = this.makeGroup({ ...top, kind: "root" }, subgraph.nodes, 0);
    this.unwrapRoot();
    this.index(this.root);
    this.assignKeys();
  }

  private isTerminal(child: Child, kind?: "input" | "output"): boolean {
    const found = isGroup(child) ? "" : this.subgraph.model.form(child).kind;
    return kind ? found === kind : found === "input" || found === "output";
  }

  private makeGroup(about: About, nodes: number[], level: number): Group {
    const byLabel = groupBy(nodes, (node): Container | number => this.containersOf(node)[level] ?? node);
    const parts = Array.from(byLabel, ([label, members]) => ({ label, nodes: members }));
    const children = inVisitOrder(this.subgraph, parts).map(({ label, nodes: members }) =>
      typeof label === "number" ? label : this.simplify(this.makeGroup(label, members, level + 1)),
    );
    return newGroup(about, nodes, this.terminalsAtEnds(children));
  }

  private terminalsAtEnds(children: Child[]): Child[] {
    if (!children.some((child) => this.isTerminal(child))) return children;
    const isFirst = (child: Child) =>
      this.isTerminal(child, "input") && !this.subgraph.linksInto(child as number).length;
    const isLast = (child: Child) =>
      this.isTerminal(child, "output") && !this.subgraph.model.outputs(child as number).length;
    const byIndex = (a: Child, b: Child) => (a as number) - (b as number);
    return [
      ...children.filter(isFirst).sort(byIndex),
      ...children.filter((child) => !isFirst(child) && !isLast(child)),
      ...children.filter(isLast).sort(byIndex),
    ];
  }

  /** A chain of scopes with one child each is one group, and a scope with one operator is that operator. */
  private simplify(group: Group): Child {
    if (group.kind !== "scope" || group.caption || group.children.length > 1) return group;
    const [only] = group.children;
    this.absorbed.push([group.path, only]);
    if (!isGroup(only)) {
      const inner = this.moduleName.get(only);
      if (!inner || /^\d+$/.test(inner)) this.moduleName.set(only, inner ? `${group.name}.${inner}` : group.name);
    } else if (only.kind === "scope") {
      only.name = `${group.name}.${only.name}`;
      only.className ||= group.className;
      only.depth = group.depth;
    } else only.className = only.className ? `${group.name}.${only.className}` : group.name;
    return only;
  }

  /** A frame round the whole model, or all but its head, would say nothing. */
  private unwrapRoot(): void {
    const { root } = this;
    for (;;) {
      const parts = root.children.filter((child) => !this.isTerminal(child));
      const total = parts.reduce((sum: number, part) => sum + nodesOf(part).length, 0);
      const wrapper = parts.filter(isGroup).find((group) => group.nodes.length >= WRAPPER_SHARE * total);
      if (wrapper?.kind !== "scope" || wrapper.caption || (parts.length > 1 && !WRAPPER_NAME.test(wrapper.name)))
        return;
      root.children = root.children.flatMap((child) => (child === wrapper ? wrapper.children : [child]));
      for (const entry of this.absorbed) if (entry[1] === wrapper) entry[1] = root;
      this.absorbed.push([wrapper.path, root]);
    }
  }

  private gatherStretches(group: Group): void {
    const { model } = this.subgraph;
    group.children = withStretches(this.subgraph, group.children).map((part): Child => {
      if (!Array.isArray(part)) return part;
      const name = `${nodeTitle(model, part[0])} … ${nodeTitle(model, part[part.length - 1])}`;
      const path = `${model.id(part[0])}…`;
      const about: About = { kind: "stretch", path, name, className: "", caption: "", owner: -1, depth: group.depth };
      return newGroup(
        about,
        part.toSorted((a, b) => a - b),
        part,
      );
    });
  }

  private index(group: Group): void {
    this.gatherStretches(group);
    for (const child of group.children) {
      if (isGroup(child)) {
        child.parent = group;
        this.groups.push(child);
        this.index(child);
      } else this.groupOf[child] = group;
    }
  }

  private assignKeys(): void {
    const register = (path: string, group: Group) => getOrCreate(this.byPath, path, () => []).push(group);
    for (const group of this.groups) register(group.path, group);
    for (const [path, namesakes] of [...this.byPath]) {
      if (namesakes.length === 1) continue;
      namesakes.forEach((group, index) => {
        group.key = `${path}#${index + 1}`;
        register(group.key, group);
      });
    }
    for (const [path, into] of this.absorbed) register(path, isGroup(into) ? into : (this.groupOf[into] as Group));
  }
}
