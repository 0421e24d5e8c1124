// What is open when no one has said: a short overview of the whole model, and each kind of block once beside it.

import { ancestry, areAlike } from "./callouts";
import { type Group, isGroup } from "./hierarchy";
import { copyOf, type Item, type Opened, type Outliner } from "./outline";

/** Lays out an outline, and then tells the scale at which it fits the room with any of its callouts. */
export type Gauge = (opened: Opened, items: Item[]) => (callouts: Item[]) => number;

const FEWEST_BOXES = 8;
const MOST_BOXES = 60;
const SMALL_MODEL = 40;
const MOST_BOXES_FOR_CHANGES = 150;
const MOST_CALLOUTS = 6;
const LEGIBLE = 0.78;

export function firstScreen(outliner: Outliner, gauge: Gauge): Opened {
  const { subgraph, groups } = outliner.hierarchy;
  const count = (opened: Opened) => outliner.outline(opened).length - 1;

  const marked = subgraph.within(Object.keys(subgraph.model.page.marks).map(Number));
  if (marked.length) {
    const changes = outliner.resolve([]);
    for (const node of marked) outliner.uncover(changes, node);
    if (count(changes) <= MOST_BOXES_FOR_CHANGES) return changes;
  }
  // A fused function's name already says what it holds.
  const isFused = (group: Group) => group.kind === "fused";
  if (subgraph.nodes.length <= SMALL_MODEL && !groups.some(isFused)) return outliner.resolve("all");

  const opened = outliner.resolve([]);
  const settled = new Set<Group>(groups.filter(isFused));
  for (;;) {
    const items = outliner.outline(opened);
    const candidate = heaviestClosed(items, settled);
    if (!candidate) break;
    const first = candidate.members[0] as Group;
    for (const member of candidate.members) settled.add(member as Group);
    if (candidate.members.length > 1) continue;
    if (items.length - 1 >= FEWEST_BOXES && !hidesTheModel(candidate, subgraph.nodes.length)) continue;
    if (
      hidesTheModel(candidate, subgraph.nodes.length) &&
      outliner.runs.entries(first).length + items.length <= MOST_BOXES
    )
      opened.groups.add(first);
  }
  const wished = copyOf(opened);
  const taken = new Set<Group>(groups.filter(isFused));
  while (wished.beside.size < MOST_CALLOUTS) {
    const candidate = heaviestClosed(outliner.outline(wished), taken);
    if (!candidate) break;
    const first = candidate.members[0] as Group;
    for (const member of candidate.members) taken.add(member as Group);
    if (![...wished.beside].some((other) => areAlike(other, first)) && first.children.length < MOST_BOXES)
      wished.beside.add(first);
  }
  if (!wished.beside.size) return opened;
  const items = outliner.outline(wished);
  const scaleWith = gauge(wished, items);
  let kept: Item[] = [];
  for (const group of wished.beside) {
    const callout = items.find((item) => item.anchor && item.members[0] === group) as Item;
    if (ancestry(group.parent).some((outer) => !opened.groups.has(outer) && !opened.beside.has(outer))) continue;
    const more = [...kept, callout].sort((a, b) => a.index - b.index);
    if (scaleWith(more) < LEGIBLE) continue;
    kept = more;
    opened.beside.add(group);
  }
  return opened;
}

/** Whether a group is mostly made of other groups, and is most of the model or one of its two towers. */
function hidesTheModel(item: Item, modelSize: number): boolean {
  const { children, nodes } = item.members[0] as Group;
  const peers = item.parent?.children.filter((other) => isGroup(other.members[0])).length ?? 0;
  const share = nodes.length / modelSize;
  return share > (peers > 3 ? 0.75 : 0.3) && children.filter((child) => !isGroup(child)).length * 2 < nodes.length;
}

function heaviestClosed(items: Item[], settled: Set<Group>): Item | undefined {
  let best: Item | undefined;
  let most = 0;
  for (const item of items) {
    const [first] = item.members;
    if (item.isOpen || !isGroup(first) || settled.has(first)) continue;
    const weight = first.nodes.length * item.members.length;
    if (weight > most) [best, most] = [item, weight];
  }
  return best;
}
