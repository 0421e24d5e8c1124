// Which groups are open when no one has said: enough to tell the architecture, and one block of each stack.

import { type Group, isGroup } from "./hierarchy";
import { type Item, nodesOfItem, type Opened, type Outliner } from "./outline";

const FEWEST_BOXES = 8;
const MOST_BOXES = 60;
const SMALL_MODEL = 40;
const MOST_BOXES_FOR_CHANGES = 150;
/** Each try costs a layout. */
const MOST_TRIES = 8;

/** `fits` tells whether an outline can be read whole on one screen. */
export function firstScreen(outliner: Outliner, fits: (items: Item[]) => boolean): Opened {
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
  for (let tries = 0; ; ) {
    const items = outliner.outline(opened);
    const candidate = heaviestClosed(items, settled);
    if (!candidate) return opened;
    const group = candidate.members[0] as Group;
    for (const member of candidate.members) settled.add(member as Group);
    const wider = { ...opened, groups: new Set(opened.groups).add(group) };
    const widerItems = outliner.outline(wider);
    const boxes = widerItems.length - 1;
    if (boxes > MOST_BOXES) {
      if (++tries > MOST_TRIES) return opened;
      continue;
    }
    const peers = candidate.parent?.children.filter((item) => isGroup(item.members[0])).length ?? 0;
    const share = nodesOfItem(candidate).length / subgraph.nodes.length;
    const hidesTheModel = share > (peers > 3 ? 0.75 : 0.5) && isContainer(group);
    if (items.length - 1 < FEWEST_BOXES || hidesTheModel || fits(widerItems)) opened = wider;
    else if (++tries > MOST_TRIES) return opened;
  }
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

/** Whether a group is mostly made of other groups. */
function isContainer(group: Group): boolean {
  return group.children.filter((child) => !isGroup(child)).length * 2 < group.nodes.length;
}
