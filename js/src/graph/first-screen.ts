// Which groups are open when no one has said: enough to tell the architecture, and one block of each stack.

import { type Group, isGroup } from "./hierarchy";
import type { Item, Opened, Outliner } from "./outline";

const FEWEST_BOXES = 8;
const MOST_BOXES = 60;
const SMALL_MODEL = 40;
const MOST_BOXES_FOR_CHANGES = 150;
/** Each try costs a layout. */
const MOST_REFUSALS = 6;
const ONE_ROW = 50;

/** Lays out an outline, and then tells the scale at which it fits the room with any of its callouts. */
export type Gauge = (opened: Opened, items: Item[]) => (callouts: Item[]) => number;

export function firstScreen(outliner: Outliner, gauge: Gauge): Opened {
  const spareRoom = (items: Item[]) => 740 - 628 / gauge(opened, items)([]);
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

  let opened = outliner.resolve([]);
  const settled = new Set<Group>(groups.filter(isFused));
  let items = outliner.outline(opened);
  let spare: number | undefined;
  for (let refusals = 0; refusals <= MOST_REFUSALS; ) {
    const candidate = heaviestClosed(items, settled);
    if (!candidate) break;
    for (const member of candidate.members) settled.add(member as Group);
    const wider = { ...opened, groups: new Set(opened.groups).add(candidate.members[0] as Group) };
    const widerItems = outliner.outline(wider);
    const isNeeded = items.length - 1 < FEWEST_BOXES || hidesTheModel(candidate, subgraph.nodes.length);
    if (!isNeeded) spare ??= spareRoom(items);
    if (!isNeeded && (spare as number) < ONE_ROW) break;
    const isWithinLimit = widerItems.length - 1 <= MOST_BOXES;
    const widerSpare = isWithinLimit && !isNeeded ? spareRoom(widerItems) : undefined;
    if (isWithinLimit && (widerSpare ?? 0) >= 0) [opened, items, spare] = [wider, widerItems, widerSpare];
    else refusals++;
  }
  return opened;
}

/** Whether a group is mostly made of other groups, and is most of the model or one of its two towers. */
function hidesTheModel(item: Item, modelSize: number): boolean {
  const { children, nodes } = item.members[0] as Group;
  const peers = item.parent?.children.filter((other) => isGroup(other.members[0])).length ?? 0;
  const share = (nodes.length * item.members.length) / modelSize;
  const least = item.members.length > 1 ? 0.7 : peers > 3 ? 0.75 : 0.3;
  return share > least && children.filter((child) => !isGroup(child)).length * 2 < nodes.length;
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
