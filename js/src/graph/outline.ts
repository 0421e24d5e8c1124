// What is visible for a set of open groups: a tree of items, each of which becomes a box.
// A member that is open in place leaves its run, and the closed members on either side of it stack again.
// A group that is open beside keeps its closed box, the anchor, and gets a second item: its callout.

import { gather, getOrCreate } from "./collections";
import { type Child, type Group, type Hierarchy, isGroup, nodesOf } from "./hierarchy";
import { type Entry, Runs, rangeEnds, rangeName } from "./runs";
import type { Expansion } from "./state";

export interface Item {
  /** One child, or the members of a stack. */
  members: Child[];
  isOpen: boolean;
  /** The path of a group or stack; empty for a node. */
  key: string;
  parent: Item | null;
  children: Item[];
  /** Among its parent's children. */
  position: number;
  /** In pre-order over the whole tree; the descendants come before `end`. */
  index: number;
  end: number;
  /** The callout that it is drawn in, or else the root. A callout is its own panel. */
  panel: Item;
  /** For a callout, the closed box that it explains. Its parent is the root, which does not list it as a child. */
  anchor: Item | null;
}

export interface Opened {
  /** Open in place. */
  groups: Set<Group>;
  /** Open in a callout. No group is in both sets. */
  beside: Set<Group>;
  /** Open stacks, as the last member by the first. */
  stacks: Map<Child, Child>;
}

export function copyOf({ groups, beside, stacks }: Opened): Opened {
  return { groups: new Set(groups), beside: new Set(beside), stacks: new Map(stacks) };
}

/** Their addition is no residual one. */
const SUMS_OF_THEIR_OWN = ["moe", "lora"];
const MOST_WRAPPED = 4;
const MOST_IN_ROW = 5;
const MOST_UNWRAPPED = 12;

const isLoneGroup = (entry: Entry): entry is Group => !Array.isArray(entry) && isGroup(entry);

const tidy = (path: string) => `.${path.replaceAll("/", ".").replace(/^\.|\.$/g, "")}`;

export class Outliner {
  readonly runs: Runs;
  /** Groups, such as an encoder and a decoder, whose parts fold into a U once the frames are gone. */
  arms = new Set<Group>();
  private terminalsByName?: Map<string, Child[]>;

  constructor(readonly hierarchy: Hierarchy) {
    this.runs = new Runs(hierarchy);
  }

  /** A path opens its group and the group's ancestors. `unknown` gets the paths that name nothing. */
  resolve(expansion: Expansion, unknown: string[] = []): Opened {
    const groups = new Set(expansion === "all" ? this.hierarchy.groups : []);
    const opened: Opened = { groups, beside: new Set(), stacks: new Map() };
    if (expansion === "all") {
      for (const entry of gather([this.hierarchy.root, ...opened.groups], (group) => this.runs.entries(group))) {
        if (Array.isArray(entry) && !isGroup(entry[0])) opened.stacks.set(entry[0], entry[entry.length - 1]);
      }
      return opened;
    }
    for (const path of expansion) {
      const groups = this.find(path);
      for (const group of groups) this.open(opened, group);
      if (!groups.length && !this.openStack(opened, path)) unknown.push(path);
    }
    return opened;
  }

  /** The groups with this path, else those whose path ends with it. */
  find(typed: string): Group[] {
    const { byPath } = this.hierarchy;
    const exact = byPath.get(typed);
    if (exact) return exact;
    const ending = tidy(typed.replace(/#\d+$/, ""));
    return [...byPath].flatMap(([path, groups]) => (tidy(path).endsWith(ending) ? groups : []));
  }

  /** As `find`, less the groups that only took the place of a scope with one operator. */
  groupsAt(path: string): Group[] {
    return this.find(path).filter(
      (group) =>
        group.parent && `${tidy(group.key)}.`.replace(/#\d+\.$/, ".").includes(`${tidy(path).replace(/#\d+$/, "")}.`),
    );
  }

  open(opened: Opened, innermost: Group | null | undefined): void {
    for (let group = innermost; group?.parent; group = group.parent) {
      if (!opened.beside.has(group)) opened.groups.add(group);
    }
  }

  /** The members of the run that `group` is in, or only itself. */
  runOf(group: Group): Group[] {
    const entries = group.parent ? this.runs.entries(group.parent) : [];
    return (entries.find((entry) => Array.isArray(entry) && entry.includes(group)) as Group[]) ?? [group];
  }

  /** The innermost group that must be open for `node` to be seen. To show a fused call is to show its group. */
  around(node: number): Group | undefined {
    const group = this.hierarchy.groupOf[this.hierarchy.subgraph.holder[node]];
    return group?.kind === "fused" && this.hierarchy.subgraph.model.hasRegions(node) ? (group.parent as Group) : group;
  }

  /** Open all that hides `node`. */
  uncover(opened: Opened, hidden: number): void {
    const { model, holder } = this.hierarchy.subgraph;
    const node = holder[hidden];
    const group = this.hierarchy.groupOf[node];
    if (!group) return;
    this.open(opened, this.around(hidden));
    const { kind } = model.form(node);
    if (kind !== "input" && kind !== "output") return;
    for (const entry of this.runs.entries(group)) {
      if (Array.isArray(entry) && entry.includes(node)) opened.stacks.set(entry[0], entry[entry.length - 1]);
    }
  }

  /** The arms, while they are all that is open in the overview. */
  unframed({ groups, beside, stacks }: Opened): Set<Group> {
    const isInCallout = ({ parent }: Group): boolean => parent !== null && (beside.has(parent) || isInCallout(parent));
    const areOpen = this.arms.size > 0 && !stacks.size && [...this.arms].every((arm) => groups.has(arm));
    return areOpen && [...groups].every((group) => this.arms.has(group) || isInCallout(group)) ? this.arms : new Set();
  }

  /** The root, which has no box, and every item in pre-order; then each callout, followed by its own. */
  outline(opened: Opened): Item[] {
    const items: Item[] = [];
    const add = (parent: Item | null, members: Child[], isOpen: boolean, fill: (item: Item) => void, anchor?: Item) => {
      const [first, last] = [members[0], members[members.length - 1]];
      const key = members.length > 1 ? rangeName(this.keyOf(first), this.keyOf(last)) : isGroup(first) ? first.key : "";
      const position = parent?.children.length ?? 0;
      const item: Item = {
        members,
        isOpen,
        key,
        parent,
        children: [],
        position,
        index: items.length,
        end: 0,
        panel: parent?.panel as Item,
        anchor: anchor ?? null,
      };
      items.push(item);
      if (parent && !anchor) parent.children.push(item);
      else item.panel = item;
      if (isOpen) fill(item);
      item.end = items.length;
    };
    const isOpen = (child: Child) => isGroup(child) && (opened.groups.has(child) || !child.parent);
    const unframed = this.unframed(opened);
    const entriesOf = (group: Group): Entry[] =>
      gather(this.runs.entries(group), (entry) =>
        isLoneGroup(entry) && unframed.has(entry) ? entriesOf(entry) : [entry],
      );
    const fill = (item: Item) => {
      const group = item.members[0] as Group;
      for (const entry of item.anchor ? this.calloutEntries(group, opened) : entriesOf(group)) {
        if (Array.isArray(entry)) addRun(item, entry);
        else addChild(item, entry);
      }
    };
    const addChild = (parent: Item | null, child: Child) => add(parent, [child], isOpen(child), fill);
    const addRun = (parent: Item, run: Child[]) => {
      const startsAlone = (child: Child) => isOpen(child) || opened.stacks.has(child);
      for (let start = 0, end = 0; start < run.length; start = end) {
        const last = opened.stacks.get(run[start]);
        const listedEnd = last === undefined ? 0 : run.indexOf(last, start + 1) + 1;
        end = listedEnd || start + 1;
        if (!listedEnd && !isOpen(run[start])) while (end < run.length && !startsAlone(run[end])) end++;
        const members = run.slice(start, end);
        if (members.length === 1) addChild(parent, members[0]);
        else {
          add(parent, members, listedEnd > 0, (stack) => {
            for (const member of members) addChild(stack, member);
          });
        }
      }
    };
    const addCallouts = (panel: Item) => {
      for (const anchor of items.slice(panel.index, panel.end)) {
        for (const member of anchor.isOpen ? [] : anchor.members) {
          if (!opened.beside.has(member as Group)) continue;
          const index = items.length;
          add(items[0], [member], true, fill, anchor);
          addCallouts(items[index]);
        }
      }
    };
    addChild(null, this.hierarchy.root);
    if (opened.beside.size) addCallouts(items[0]);
    items[0].end = items.length;
    return items;
  }

  /**
   * Papers draw a layer's residual additions in the layer. So in a small callout, the groups that only wrap a step
   * with its addition have no box, and what they hold is drawn in their place. Nor has a short row of plain layers,
   * or a group whose box would only repeat a title.
   */
  private calloutEntries(shown: Group, { beside }: Opened): Entry[] {
    const { subgraph } = this.hierarchy;
    const { folding } = subgraph;
    // In a file of weights, the modules are all that there is to see.
    if (!shown.nodes.some((node) => subgraph.linksInto(node).length)) return this.runs.entries(shown);
    const inside = (entry: Entry, most = MOST_WRAPPED): Entry[] => {
      if (!isLoneGroup(entry) || entry.isAtom || entry.isAuthored || entry.caption || beside.has(entry)) return [];
      if (SUMS_OF_THEIR_OWN.includes(entry.concept)) return [];
      const entries = entry.kind === "scope" || entry.kind === "block" ? this.runs.entries(entry) : [];
      return entries.length <= most ? entries : [];
    };
    const holdsJoin = (entry: Entry): boolean =>
      typeof entry === "number" ? folding.isJoin(entry) : inside(entry).some(holdsJoin);
    const isLayer = (entry: Entry) =>
      typeof entry === "number" || (isLoneGroup(entry) && (entry.isAtom || entry.concept !== ""));
    const saysLittle = (group: Group) =>
      group.concept
        ? inside(group).some((inner) => isLoneGroup(inner) && inner.title === group.title)
        : inside(group, MOST_IN_ROW).length > 0 && inside(group, MOST_IN_ROW).every(isLayer);
    const unwrapped = (group: Group, isWrapper: (group: Group) => boolean): Entry[] =>
      gather(this.runs.entries(group), (entry) =>
        isLoneGroup(entry) && isWrapper(entry) ? unwrapped(entry, isWrapper) : [entry],
      );
    const choices = [(group: Group) => holdsJoin(group) || saysLittle(group), holdsJoin];
    const short = choices.map((test) => unwrapped(shown, test)).find(({ length }) => length <= MOST_UNWRAPPED);
    return short ?? this.runs.entries(shown);
  }

  private keyOf(child: Child): string {
    return isGroup(child) ? child.key : this.hierarchy.subgraph.model.name(child);
  }

  private openStack(opened: Opened, path: string): boolean {
    const [firsts, lasts] = rangeEnds(path)?.map((end) => this.terminalsNamed(end) ?? this.find(end)) ?? [[], []];
    const parentOf = (child: Child) => (isGroup(child) ? child.parent : this.hierarchy.groupOf[child]);
    let found = false;
    for (const first of firsts) {
      const last = (lasts as Child[]).find((other) => parentOf(other) === parentOf(first));
      if (last === undefined) continue;
      opened.stacks.set(first, last);
      this.open(opened, parentOf(first));
      found = true;
    }
    return found;
  }

  private terminalsNamed(name: string): Child[] | undefined {
    if (!this.terminalsByName) {
      const { model, nodes } = this.hierarchy.subgraph;
      this.terminalsByName = new Map();
      for (const node of nodes) {
        const { kind } = model.form(node);
        if (kind === "input" || kind === "output")
          getOrCreate(this.terminalsByName, model.name(node), () => []).push(node);
      }
    }
    return this.terminalsByName.get(name);
  }
}

export function nodesOfItem(item: Item): number[] {
  return item.members.length > 1 ? gather(item.members, nodesOf) : nodesOf(item.members[0]);
}

/** The node of an item that is a single node, else -1. */
export function nodeOfItem({ members }: Item): number {
  return members.length === 1 && !isGroup(members[0]) ? members[0] : -1;
}
