// Python's groups, cut down to the nodes that are drawn. Among a group's children, lines only run forwards.

import { gather, getOrCreate } from "./collections";
import type { Edit } from "./edits";
import { inForwardOrder } from "./ordering";
import { regroup } from "./regrouping";
import type { Subgraph } from "./subgraph";
import { type Child, type Group, isGroup, nodesOf } from "./tree";
import type { GroupLabel } from "./wire";

export { type Child, type Group, isGroup, nodesOf };

const isPlainGroup = (child: Child): child is Group =>
  isGroup(child) && (child.kind === "scope" || child.kind === "block") && !child.isAuthored;
const bySize = (one: Group, other: Group) => one.nodes.length - other.nodes.length;

export class Hierarchy {
  readonly root: Group;
  /** In pre-order, without the root. */
  readonly groups: Group[] = [];
  /** By id and by path. One that has no box of its own leads to the group that took its place. */
  readonly byPath = new Map<string, Group[]>();
  /** Per drawn node, its innermost group. */
  readonly groupOf: (Group | undefined)[];
  /** The module's name, for a node that is all there is to its module. */
  readonly moduleName = new Map<number, string>();
  /** What a node does, where it is all there is to a block. */
  readonly labelOf = new Map<number, GroupLabel>();
  /** Why the last of the author's groups could not be made; else empty. */
  refusal = "";
  /** By number on the wire: the group that was made for it, or the one whose frame it shares. */
  private readonly drawnAs = new Map<number, Group>();
  private readonly mergedInto = new Map<Group, Child>();

  constructor(
    readonly subgraph: Subgraph,
    authored: Edit[] = [],
  ) {
    const { model, graph } = subgraph;
    this.groupOf = new Array(model.size);
    this.root = this.framed(graph.root);
    for (const node of subgraph.nodes) this.add(node);
    authored.forEach((edit, at) => {
      this.addAuthored(edit, at);
    });
    this.arrange(this.root);
    this.index(this.root);
    this.registerPaths();
  }

  /** The group for a number on the wire, or for the nearest around it that has a frame. */
  private framed(number: number): Group {
    const known = this.drawnAs.get(number);
    if (known !== undefined) return known;
    const { model } = this.subgraph;
    const { parent, isUnframed } = model.page.groups[number];
    const around = parent === undefined ? null : this.framed(parent);
    const group =
      (isUnframed || this.subgraph.trimmed.outer.has(number)) && around ? around : this.newGroup(number, around);
    if (group !== around) around?.children.push(group);
    this.drawnAs.set(number, group);
    return group;
  }

  private newGroup(number: number, parent: Group | null): Group {
    const { page, groupDepth } = this.subgraph.model;
    const row = page.groups[number];
    const { concept, tags, title, detail, family, isAtom } = page.labels[row.label];
    // An index means little without the frame of its list.
    const [name, outer] = [row.name ?? "", page.groups[row.parent ?? -1]];
    return {
      kind: row.kind,
      key: row.id,
      name: outer?.isUnframed && outer.name && /^\d+$/.test(name) ? `${outer.name}.${name}` : name,
      className: row.className ?? "",
      caption: row.caption ?? "",
      isNamed: row.kind !== "block",
      concept,
      tags,
      title,
      detail,
      family,
      isAtom,
      owner: row.owner ?? -1,
      turns: row.turns,
      depth: groupDepth[number],
      same: row.same ?? number,
      form: row.form,
      stack: row.stack === undefined ? null : page.stacks[row.stack],
      parent,
      children: [],
      nodes: [],
    };
  }

  private add(node: number): void {
    const innermost = this.subgraph.trimmed.stubs.has(node)
      ? this.root
      : this.framed(this.subgraph.model.page.groupOf[node]);
    innermost.children.push(node);
    for (let group: Group | null = innermost; group; group = group.parent) group.nodes.push(node);
  }

  private addAuthored({ nodes, text }: Edit, at: number): void {
    const { model, trimmed } = this.subgraph;
    const wanted = new Set(model.nodesOf(nodes).filter((node) => !trimmed.stubs.has(node)));
    const isTaken = this.byPath.has(text) || model.page.groups.some(({ id }) => id === text);
    const made = isTaken ? "another group has that name" : regroup(this.subgraph, this.root, wanted, text);
    this.refusal = typeof made === "string" ? made : "";
    if (typeof made === "string") return;
    made.form = made.same = model.page.groups.length + at;
    this.byPath.set(text, [made]);
  }

  private arrange(group: Group): void {
    const children = group.children.map((child) => {
      if (!isGroup(child)) return child;
      this.arrange(child);
      return this.merged(child);
    });
    group.children = this.terminalsAtEnds(this.untangled(children, group));
  }

  /** Shape arithmetic, once it is shown, may leave a group and come back. The smallest such group loses its frame. */
  private untangled(children: Child[], parent: Group): Child[] {
    for (let parts = children; ; ) {
      const ordered = inForwardOrder(this.subgraph, parts, nodesOf);
      const tangled = ordered.filter((cycle) => cycle.length > 1).map((cycle) => cycle.filter(isPlainGroup));
      const smallest = new Set(gather(tangled, (groups) => groups.sort(bySize).slice(0, 1)));
      if (!smallest.size) return ordered.flat();
      for (const group of smallest) this.mergedInto.set(group, parent);
      parts = gather(ordered.flat(), (part) => (isGroup(part) && smallest.has(part) ? part.children : [part]));
    }
  }

  /** A chain of groups with one child each is one group, and a group with one operator is that operator. */
  private merged(group: Group): Child {
    const [only] = group.children;
    if (
      !isPlainGroup(group as Child) ||
      group.children.some((child) => isGroup(child) && child.isAuthored) ||
      group.caption ||
      group.children.length > 1
    )
      return group;
    if (!isGroup(only)) {
      if (group.name) this.moduleName.set(only, joinedName(group.name, this.moduleName.get(only)));
      if (group.title && !this.labelOf.has(only)) this.labelOf.set(only, group);
      if (group.stack) {
        const { concept, title, detail, family, isAtom } = this.labelOf.get(only) ?? group;
        return Object.assign(group, { concept, title, detail, family, isAtom });
      }
    } else if (only.kind === "scope" || only.kind === "block") {
      only.name = only.kind === "scope" && group.name ? `${group.name}.${only.name}` : group.name || only.name;
      only.className ||= group.className;
      if (only.kind === "block" && group.isNamed) Object.assign(only, { kind: "scope", key: group.key, isNamed: true });
      if (!only.title) Object.assign(only, { concept: group.concept, title: group.title, family: group.family });
      Object.assign(only, { depth: group.depth, same: group.same, stack: group.stack });
    } else if (group.stack) return group;
    else if (group.name && group.name !== only.name)
      only.className = only.className ? `${group.name}.${only.className}` : group.name;
    this.mergedInto.set(group, only);
    return only;
  }

  private terminalsAtEnds(children: Child[]): Child[] {
    const { subgraph } = this;
    const kindOf = (child: Child) => (isGroup(child) ? "" : subgraph.model.form(child).kind);
    const isFirst = (child: Child) => kindOf(child) === "input" && !subgraph.linksInto(child as number).length;
    const isLast = (child: Child) => kindOf(child) === "output" && !subgraph.model.outputs(child as number).length;
    if (!children.some((child) => isFirst(child) || isLast(child))) return children;
    const byIndex = (a: Child, b: Child) => (a as number) - (b as number);
    return [
      ...children.filter(isFirst).sort(byIndex),
      ...children.filter((child) => !isFirst(child) && !isLast(child)),
      ...children.filter(isLast).sort(byIndex),
    ];
  }

  private index(group: Group): void {
    for (const child of group.children) {
      if (isGroup(child)) {
        child.parent = group;
        this.groups.push(child);
        this.index(child);
      } else this.groupOf[child] = group;
    }
  }

  private registerPaths(): void {
    for (const [number, made] of this.drawnAs) {
      let child: Child = made;
      while (isGroup(child) && this.mergedInto.has(child)) child = this.mergedInto.get(child) as Child;
      const group = isGroup(child) ? child : (this.groupOf[child] as Group);
      const { id, path } = this.subgraph.model.page.groups[number];
      for (const key of [id, path]) if (key) getOrCreate(this.byPath, key, () => []).push(group);
    }
  }
}

/** The innermost name tells most, unless it is only an index. */
function joinedName(outer: string, inner: string | undefined): string {
  return inner === undefined ? outer : Number.isInteger(Number(inner)) ? `${outer}.${inner}` : inner;
}
