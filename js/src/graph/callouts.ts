// Groups that are open beside their box: opening one, and moving it on to another block of its kind.

import { type Group, isGroup } from "./hierarchy";
import type { Item, Opened, Outliner } from "./outline";

/** Make these paths the callouts. One that takes over from a like callout has the same parts open in place. */
export function openBeside(outliner: Outliner, opened: Opened, paths: string[]): void {
  const groups = paths.flatMap((path) => groupsNamed(outliner, path));
  stepTowards(outliner, opened, groups);
  opened.beside.clear();
  for (const group of groups) {
    opened.beside.add(group);
    opened.groups.delete(group);
  }
  for (const group of groups) {
    for (const outer of ancestry(group)) {
      // To open a member in place would cut its stack in two.
      if (!opened.groups.has(outer) && outliner.runOf(outer).length > 1) opened.beside.add(outer);
    }
    outliner.open(opened, group);
  }
}

/** The path of a stack means its first member. */
function groupsNamed(outliner: Outliner, path: string): Group[] {
  const groups = outliner.find(path);
  const found = groups.length ? groups : [...outliner.resolve([path]).stacks.keys()].filter(isGroup);
  return found.filter((group) => group.parent);
}

/** The group and all round it but the root, outermost first. */
export function ancestry(innermost: Group | null | undefined): Group[] {
  const groups = [];
  for (let group = innermost; group?.parent; group = group.parent) groups.push(group);
  return groups.reverse();
}

/** Move callouts on to the blocks round each of `inner`, so that those need not open in place. Each moves once. */
export function stepTowards(outliner: Outliner, opened: Opened, inner: (Group | null | undefined)[]): void {
  if (!opened.beside.size) return;
  const wanted = new Set([...new Set(inner)].flatMap(ancestry));
  for (const group of wanted) {
    if (opened.groups.has(group) || opened.beside.has(group)) continue;
    const run = outliner.runOf(group);
    const isSpare = (other: Group) => opened.beside.has(other) && !wanted.has(other);
    const spare = run.find(isSpare) ?? [...opened.beside].find((other) => isSpare(other) && other.form === group.form);
    if (spare) move(opened, spare, group);
  }
}

export function areNumberedAlike(one: Group, other: Group): boolean {
  const [stem, otherStem] = [one, other].map(({ name, key }) => (name || key).replace(/\d+/g, "#"));
  return stem === otherStem && stem.includes("#");
}

/** Of one form, or stages that differ in how many blocks they stack. */
export function isKin(one: Group, other: Group): boolean {
  const holdsStack = ({ children }: Group) => children.some((child) => isGroup(child) && child.stack);
  if (one.form === other.form) return true;
  return one.parent === other.parent && holdsStack(one) && holdsStack(other) && areNumberedAlike(one, other);
}

/** Show `next` in the callout of `shown`, with the same parts open. */
export function move(opened: Opened, shown: Group, next: Group): void {
  for (const [from, to] of counterparts(opened, shown, next)) {
    for (const open of [opened.groups, opened.beside]) if (open.delete(from) && to) open.add(to);
  }
}

/** For `from` and each open group in it, the group at the same place in `to`, if there is one. */
function counterparts(opened: Opened, from: Group, to: Group | undefined): [Group, Group | undefined][] {
  const theirs = to?.children.filter(isGroup) ?? [];
  const inner = from.children.filter(isGroup).flatMap((child, at) => {
    const namesake = child.name ? theirs.find((other) => other.name === child.name) : undefined;
    return counterparts(opened, child, namesake ?? theirs[at]);
  });
  return opened.groups.has(from) || opened.beside.has(from) ? [[from, to], ...inner] : inner;
}

export interface Stepping {
  at: number;
  count: number;
  previous: Record<string, string>;
  next: Record<string, string>;
}

/**
 * A callout steps through its anchor's members, and on through the boxes of that panel which have like members.
 * It leaves out the blocks of a form that has a callout of its own.
 */
export function steppingOf(items: Item[], opened: Opened, callout: Item): Stepping {
  const [anchor, shown] = [callout.anchor as Item, callout.members[0] as Group];
  const own = new Set(anchor.members.map((member) => (member as Group).form));
  const shownElsewhere = new Set([...opened.beside].map((group) => group.form).filter((form) => form !== shown.form));
  const peers = items
    .slice(anchor.panel.index, anchor.panel.end)
    .filter((item) => !item.isOpen && item.panel === anchor.panel)
    .map((item) => item.members.filter(isGroup))
    .filter((members) => members.some((member) => own.has(member.form) || isKin(member, shown)))
    .flatMap((members) => members.filter((member) => !shownElsewhere.has(member.form)));
  const free = peers.filter((peer) => peer === shown || !opened.beside.has(peer));
  const step = (by: number) => {
    const pairs = counterparts(opened, shown, free.at((free.indexOf(shown) + by) % free.length));
    return Object.fromEntries(pairs.map(([from, to]) => [from.key, to?.key ?? ""]));
  };
  return { at: peers.indexOf(shown), count: peers.length, previous: step(-1), next: step(1) };
}
