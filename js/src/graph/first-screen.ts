// What is open when no one has said: a short overview of the whole model, and each kind of block once beside it.

import { ancestry, areNumberedAlike, isKin, move, stepTowards } from "./callouts";
import { wholeStatus } from "./changes";
import { getOrCreate } from "./collections";
import { type Child, type Group, isGroup, nodesOf } from "./hierarchy";
import { copyOf, type Item, type Opened, type Outliner } from "./outline";

/** An outline that has been laid out, to be tried with any of its callouts. */
export interface Trial {
  /** The scale at which it fits the room, and whether it is folded into a U there. */
  fit(callouts: Item[]): { scale: number; isU: boolean };
  /** The box from which the beam to `callout` would pass under the fewest others. */
  clearest(callouts: Item[], callout: Item, candidates: Item[]): Item;
}

export type Gauge = (opened: Opened, items: Item[]) => Trial;

interface Figure {
  opened: Opened;
  scale: number;
  /** It shows every kind of block that is a good part of the model. */
  isComplete: boolean;
}

/** The blocks of one form among the closed boxes: the first of them, and the nodes of all. */
interface Kind {
  first: Group;
  weight: number;
}

/** Titles are 10 px at this scale. A minor callout must leave more, and the main one may leave less. */
export const LEGIBLE = 0.775;
const COMFORTABLE = 0.85;
const TOLERABLE = 0.6;
/** A kind of block with less than this share of the nodes is minor. */
const MAJOR_SHARE = 0.12;
/** A group with less than this share is no tower. */
const MINOR_SHARE = 0.03;
const SMALL_MODEL = 40;
const FEWEST_BOXES = 12;
/** An overview with so many is a figure even with no callout. */
const BOXES_OF_WHOLE_FIGURE = 22;
const MOST_BOXES = 60;
const MOST_BOXES_IN_CALLOUT = 40;
const MOST_BOXES_FOR_CHANGES = 150;
const MOST_CALLOUTS = 5;
const MOST_VARIANTS = 2;
/** Each is laid out, to learn its size. */
const MOST_TRIED = 9;
const MOST_NODES_OF_ANY_U = 600;
/** A larger U is not worth the frames that would close it. */
const LEAST_SCALE_OF_U = 0.7;
const FEWEST_ENDS_OF_ARM = 3;

/** `isAboutOperators` where the reader came for single operators, as to the steps of a compiler. */
export function firstScreen(outliner: Outliner, gauge: Gauge, isAboutOperators: boolean): Opened {
  const chooser = new Chooser(outliner, gauge);
  const opened =
    chooser.changes() ?? (isAboutOperators ? chooser.operators() : null) ?? chooser.whole() ?? chooser.figure();
  const { subgraph } = outliner.hierarchy;
  const { failure } = subgraph.model.page.remarks;
  for (const node of subgraph.within(failure ? [failure.node] : [])) {
    stepTowards(outliner, opened, [outliner.around(node)]);
    outliner.uncover(opened, node);
  }
  return opened;
}

/** Sets the outliner's arms: the frames that alone keep the overview from folding into a U. */
export function findArms(outliner: Outliner, gauge: Gauge): void {
  const { model, nodes } = outliner.hierarchy.subgraph;
  const isOfPicture = (value: number) => (model.type(value).shape?.split("×").length ?? 0) > 3;
  const convolutions = nodes.filter((node) => model.form(node).family === "convolution");
  // Each try is a layout, which a large model of sequences is spared.
  if (!convolutions.some((node) => nodes.length <= MOST_NODES_OF_ANY_U || model.outputs(node).some(isOfPicture)))
    return;
  const chooser = new Chooser(outliner, gauge);
  const opened = chooser.overview();
  const isPlain = ({ kind }: Group) => kind === "scope" || kind === "block";
  while ([...opened.groups].every(isPlain)) {
    outliner.arms = opened.groups;
    const items = outliner.outline(opened);
    if (items.length > MOST_BOXES) break;
    const closed = items.flatMap(({ isOpen, members: [group, next] }) =>
      !isOpen && !next && isGroup(group) && !saysAll(group) ? [group] : [],
    );
    const levels = closed.filter((group) => holdsLevel(group) || (!group.title && isLevel(group.parent as Group)));
    const hiding = levels.length ? levels : closed.filter((group) => hidesSkips(outliner, group));
    const fit = !levels.length && (opened.groups.size || hiding.length) ? chooser.fitOf(opened) : null;
    if (fit?.isU && fit.scale >= LEAST_SCALE_OF_U) return;
    if (fit?.isU) break;
    if (!hiding.length) break;
    for (const group of hiding) opened.groups.add(group);
  }
  outliner.arms = new Set();
}

/** Some U-Nets are written as levels that each hold the next. */
const isLevel = (group: Group) => group.tags.includes("u_level");
const holdsLevel = (child: Child): boolean => isGroup(child) && (isLevel(child) || child.children.some(holdsLevel));

/** Values enter or leave it at several places, as they do a small decoder or a pyramid's backbone. */
function hidesSkips({ hierarchy: { subgraph } }: Outliner, group: Group): boolean {
  const inside = new Set(group.nodes);
  const [entering, leaving] = [new Set<number>(), new Set<number>()];
  for (const node of subgraph.nodes) {
    for (const { from } of subgraph.linksInto(node))
      if (inside.has(node) !== inside.has(from)) (inside.has(node) ? entering : leaving).add(from);
  }
  return Math.max(entering.size, leaving.size) >= FEWEST_ENDS_OF_ARM;
}

/** A norm or a fused function already says what it holds. */
const saysAll = (group: Group) => group.isAtom || group.kind === "fused";

/** A loop over layers has no frame round its body, and is a stack to the reader. */
const isLayers = ({ turns, children }: Group) =>
  Boolean(turns) && !children.some((child) => isGroup(child) && child.kind === "region");

class Chooser {
  private readonly size: number;

  constructor(
    private readonly outliner: Outliner,
    private readonly gauge: Gauge,
  ) {
    this.size = outliner.hierarchy.subgraph.nodes.length;
  }

  /** What a diff marks is shown in place if that can be read whole, and else as shortly as tells it. */
  changes(): Opened | null {
    const { outliner } = this;
    const { model } = outliner.hierarchy.subgraph;
    const marked = outliner.hierarchy.subgraph.within(Object.keys(model.page.marks).map(Number));
    if (!marked.length) return null;
    const [every, short, beside] = [outliner.resolve([]), outliner.resolve([]), this.overview()];
    const wholes = new Set(outliner.hierarchy.groups.filter((group) => wholeStatus(model, group.nodes)));
    for (const node of marked) {
      outliner.uncover(every, node);
      const around = ancestry(outliner.around(node));
      const whole = around.find((group) => wholes.has(group));
      const mixed = whole ? around.slice(0, around.indexOf(whole)) : around;
      const outermost = mixed.find((group) => !beside.groups.has(group));
      if (outermost && !saysAll(outermost)) beside.beside.add(outermost);
      for (const opened of [short, beside]) {
        if (whole) outliner.open(opened, whole.parent);
        else outliner.uncover(opened, node);
      }
    }
    const isSmall = (opened: Opened) => outliner.outline(opened).length <= MOST_BOXES_FOR_CHANGES;
    if (isSmall(every) && this.scaleOf(every) >= LEGIBLE) return every;
    if (!isSmall(short)) return null;
    const figure = this.explained(short, (group) => wholes.has(group));
    const isWorthTrying = figure.scale < LEGIBLE && beside.beside.size > 0 && beside.beside.size <= MOST_CALLOUTS;
    return isWorthTrying && this.scaleOf(beside) > Math.max(TOLERABLE, figure.scale) ? beside : figure.opened;
  }

  /** Every operator of a small model. */
  operators(): Opened | null {
    const isFused = this.outliner.hierarchy.groups.some((group) => group.kind === "fused");
    return this.size <= SMALL_MODEL && !isFused ? this.outliner.resolve("all") : null;
  }

  /** A small model in which nothing repeats has nothing to gain from callouts. */
  whole(): Opened | null {
    const { outliner } = this;
    const groups = outliner.hierarchy.groups.filter((group) => !ancestry(group).some(saysAll));
    if (this.size > SMALL_MODEL || groups.some((group) => group.stack || (isLayers(group) && group.title))) return null;
    const opened = outliner.resolve([]);
    for (const group of groups) opened.groups.add(group);
    if (!groups.length) return opened;
    const { scale, isU } = this.fitOf(opened);
    // Open frames cannot be turned over, and the U says more than they do.
    return scale >= LEGIBLE && (isU || !this.fitOf(this.overview()).isU) ? opened : null;
  }

  figure(): Opened {
    const overview = this.overview();
    const figure = this.explained(overview);
    if (figure.isComplete || !overview.groups.size || this.outliner.arms.size) return figure.opened;
    // Where its main parts are too large side by side, they are callouts themselves.
    const other = this.explained(this.outliner.resolve([]));
    const merit = ({ opened, scale }: Figure) => this.worthOf(opened) * Math.min(1, scale / LEGIBLE) ** 4;
    return merit(other) > merit(figure) ? other.opened : figure.opened;
  }

  /** The top level, with the groups open that would hide most of the model or one of its towers. */
  overview(): Opened {
    const { outliner } = this;
    const opened = outliner.resolve([]);
    if (outliner.arms.size) return { ...opened, groups: new Set(outliner.arms) };
    for (;;) {
      const items = outliner.outline(opened);
      const hiding = items.find((item) => {
        const [group] = item.members;
        if (item.isOpen || item.members.length > 1 || !isGroup(group) || saysAll(group) || isLayers(group))
          return false;
        return this.hidesTheModel(item, group) && items.length + outliner.runs.entries(group).length <= MOST_BOXES;
      });
      if (!hiding) return opened;
      opened.groups.add(hiding.members[0] as Group);
    }
  }

  private hidesTheModel(item: Item, group: Group): boolean {
    if (group.concept === "experts") return false;
    const peers = item.parent?.children.filter(({ members: [other] }) => isGroup(other) && !saysAll(other)) ?? [];
    const entries = this.outliner.runs.entries(group);
    const holdsBlocks = entries.some((entry) => Array.isArray(entry) || (isGroup(entry) && !saysAll(entry)));
    const share = group.nodes.length / this.size;
    // To open one of several numbered stages would make the others look smaller than they are.
    const isStage = peers.some(({ members: [other] }) => other !== group && areNumberedAlike(other as Group, group));
    const rivals = peers.filter(({ members }) => nodesOf(members[0]).length * members.length > MINOR_SHARE * this.size);
    return share > 0.75 || (holdsBlocks && share > 0.25 && rivals.length <= 3 && !isStage);
  }

  /** An overview with the callouts that matter most and still fit. */
  private explained(overview: Opened, isOfInterest = (_: Group) => true): Figure {
    const wished = copyOf(overview);
    const kinds: Kind[] = [];
    let items = this.outliner.outline(wished);
    while (kinds.length < MOST_TRIED) {
      const kind = this.heaviestKind(items, kinds, isOfInterest);
      if (!kind) break;
      kinds.push(kind);
      wished.beside.add(kind.first);
      items = this.outliner.outline(wished);
    }
    const trial = this.gauge(wished, items);
    const scaleWith = (callouts: Item[]) => trial.fit(callouts).scale;
    const figure = { opened: copyOf(overview), scale: scaleWith([]), isComplete: true };
    let kept = [items[0]];
    for (const { first, weight } of kinds) {
      const callout = items.find((item) => item.anchor && item.members[0] === first) as Item;
      const isMajor = weight >= MAJOR_SHARE * this.size;
      const more = [...kept, callout].sort((a, b) => a.index - b.index);
      const canBeSeen = kept.length <= MOST_CALLOUTS && kept.includes((callout.anchor as Item).panel);
      const scale = canBeSeen ? scaleWith(more.slice(1)) : 0;
      const boxes = kept.reduce(
        (sum, panel) => sum + (panel.anchor ? panel.end - panel.index : items[0].children.length),
        0,
      );
      const isNeeded = kept.length === 1 && isMajor && boxes < BOXES_OF_WHOLE_FIGURE;
      const least = !isMajor && boxes >= FEWEST_BOXES ? COMFORTABLE : isNeeded ? TOLERABLE : LEGIBLE;
      if (scale >= Math.min(least, isMajor || figure.scale >= LEGIBLE ? figure.scale : 1)) {
        [kept, figure.scale] = [more, scale];
        figure.opened.beside.add(first);
      } else if (isMajor && !callout.anchor?.panel.anchor) figure.isComplete = false;
    }
    figure.isComplete &&= figure.scale >= LEGIBLE;
    const callouts = kept.slice(1);
    for (const callout of callouts.filter(({ anchor }) => !anchor?.panel.anchor)) {
      const isAlike = (member: Child) =>
        isGroup(member) && isOfInterest(member) && member.form === (callout.members[0] as Group).form;
      const candidates = items.filter((item) => !item.isOpen && !item.panel.anchor && item.members.some(isAlike));
      if (candidates.length < 2) continue;
      const clearest = trial.clearest(callouts, callout, candidates).members.find(isAlike) as Group;
      if (clearest !== callout.members[0]) move(figure.opened, callout.members[0] as Group, clearest);
    }
    return figure;
  }

  private heaviestKind(items: Item[], taken: Kind[], isOfInterest: (group: Group) => boolean): Kind | undefined {
    const kinds = new Map<number, Kind>();
    // How many blocks the boxes of a panel stand for: a callout shows one of all that are like it.
    const repeats = new Map([[items[0], 1]]);
    for (const item of items) {
      if (item.anchor) {
        const shown = item.members[0] as Group;
        repeats.set(item, (kinds.get(shown.form) as Kind).weight / shown.nodes.length);
      }
      for (const group of item.isOpen ? [] : item.members.filter(isGroup).filter(isOfInterest)) {
        const kind = getOrCreate(kinds, group.form, () => ({ first: group, weight: 0 }));
        kind.weight += group.nodes.length * (repeats.get(item.panel) as number);
      }
    }
    const isWorthOpening = ({ first, weight }: Kind) => {
      if (saysAll(first) || taken.some((kind) => isKin(kind.first, first))) return false;
      // Variants of one block would fill the figure with near copies.
      const variants = taken.filter((kind) => first.title && kind.first.title === first.title).length;
      if (variants >= (weight > first.nodes.length || weight >= MAJOR_SHARE * this.size ? MOST_VARIANTS : 1))
        return false;
      const entries = this.outliner.runs.entries(first);
      const length = entries.length + Number(entries.some(Array.isArray));
      const isRepeated = weight > first.nodes.length;
      return length > (isRepeated || weight >= MAJOR_SHARE * this.size ? 1 : 2) && length <= MOST_BOXES_IN_CALLOUT;
    };
    return [...kinds.values()].sort((a, b) => b.weight - a.weight).find(isWorthOpening);
  }

  /** The nodes that each open kind of group explains, summed: a deeper figure is worth more. */
  private worthOf({ groups, beside }: Opened): number {
    const forms = new Set([...groups, ...beside].map((group) => group.form));
    return this.outliner.hierarchy.groups.reduce(
      (sum, group) => sum + (forms.has(group.form) ? group.nodes.length : 0),
      0,
    );
  }

  private scaleOf(opened: Opened): number {
    return this.fitOf(opened).scale;
  }

  fitOf(opened: Opened): ReturnType<Trial["fit"]> {
    const items = this.outliner.outline(opened);
    return this.gauge(opened, items).fit(items.filter((item) => item.anchor));
  }
}
