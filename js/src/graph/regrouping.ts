// Puts the author's own groups into a tree of groups, before that is put in order.

import { nodeTitle } from "./format";
import type { Subgraph } from "./subgraph";
import { type Child, type Group, isGroup, nodesOf } from "./tree";

const MOST_NAMED_STEPS = 8;

/** The new group, or why there can be none. Nothing has changed in that case. */
export function regroup(subgraph: Subgraph, root: Group, wanted: Set<number>, name: string): Group | string {
  const has = (node: number) => wanted.has(node);
  const nodes = root.nodes.filter(has);
  if (!nodes.length) return "none of these nodes is drawn";
  let parent = root;
  for (let inner: Child | undefined = root; inner !== undefined && isGroup(inner); ) {
    parent = inner;
    inner = parent.children.find((child) => {
      const held = nodesOf(child);
      return held.length > nodes.length && held.filter(has).length === nodes.length;
    });
  }
  const isCut = (child: Child): child is Group => isGroup(child) && child.nodes.some(has) && !child.nodes.every(has);
  const cut = parent.children.filter(isCut);
  for (const group of cut) cut.push(...group.children.filter(isCut));
  const rigid = cut.find(({ kind }) => kind !== "scope" && kind !== "block");
  if (rigid) return `it would take a part out of ${rigid.key}`;
  const cycle = cycleThrough(subgraph, parent, has);
  if (cycle) return `it would make a cycle: ${[name, ...cycle, name].join(" → ")}`;

  const label = { concept: "", tags: [], title: "", detail: "", family: "", isAtom: false };
  const children: Child[] = [];
  const own = { kind: "scope", key: name, name, className: "", caption: "", owner: -1, stack: null } as const;
  const made: Group = { ...parent, ...label, ...own, isNamed: true, isAuthored: true, parent, children, nodes };
  for (const group of [parent, ...cut]) {
    // A stack ends at a member that has left or has lost a part, and the later members are another.
    const later = new Map<Group["stack"], Group["stack"]>();
    for (const child of group.children.filter(isGroup)) {
      const { stack } = child;
      if (!stack) continue;
      if (child.nodes.some(has)) later.set(stack, { ...stack });
      else child.stack = later.get(stack) ?? stack;
      if (cut.includes(child)) child.stack = null;
    }
    const isTaken = (child: Child) => nodesOf(child).every(has);
    children.push(...group.children.filter(isTaken));
    group.children = group.children.filter((child) => !isTaken(child));
  }
  for (const group of cut)
    Object.assign(group, { nodes: group.nodes.filter((node) => !has(node)) }, group.isAtom && label);
  parent.children.push(made);
  for (const { children: siblings } of [parent, made]) siblings.sort((a, b) => nodesOf(a)[0] - nodesOf(b)[0]);
  return made;
}

/** The names along a shortest path that leaves the wanted nodes and comes back, among the children of `parent`. */
function cycleThrough(subgraph: Subgraph, parent: Group, has: (node: number) => boolean): string[] | null {
  const WANTED = Symbol();
  type Part = Child | typeof WANTED;
  const partOf = new Map<number, Part>();
  for (const child of parent.children) for (const node of nodesOf(child)) partOf.set(node, has(node) ? WANTED : child);
  // Searched backwards, so that each part remembers the one that it feeds.
  const feeds = new Map<Part, Part | null>([[WANTED, null]]);
  for (const part of feeds.keys()) {
    const nodes = part === WANTED ? parent.nodes.filter(has) : nodesOf(part).filter((node) => !has(node));
    for (const node of nodes) {
      for (const { from } of subgraph.linksInto(node)) {
        const source = from < node ? partOf.get(from) : undefined;
        if (source === undefined || source === part) continue;
        if (source !== WANTED) {
          if (!feeds.has(source)) feeds.set(source, part);
          continue;
        }
        const names = [];
        for (let at = part; at !== WANTED; at = feeds.get(at) as Part)
          names.push(isGroup(at) ? at.key : subgraph.model.name(at) || nodeTitle(subgraph.model, at));
        return names.length > MOST_NAMED_STEPS
          ? [...names.slice(0, MOST_NAMED_STEPS - 2), "…", names.at(-1) as string]
          : names;
      }
    }
  }
  return null;
}
