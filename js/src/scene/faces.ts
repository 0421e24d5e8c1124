// What each box says, and the size that takes.

import { ancestry } from "../graph/callouts";
import { wholeStatus } from "../graph/changes";
import { maximum } from "../graph/collections";
import type { Edit } from "../graph/edits";
import { sumParams } from "../graph/figures";
import { Role } from "../graph/folding";
import { counted, nodeTitle, shortCount, shorten } from "../graph/format";
import { type Child, type Group, type Hierarchy, isGroup } from "../graph/hierarchy";
import type { Model } from "../graph/model";
import { type Item, nodeOfItem, nodesOfItem } from "../graph/outline";
import { rangeName } from "../graph/runs";
import type { Coloring } from "./coloring";
import { commonStart, cutShort, LONGEST_LINE, lineOf, unlessSaid } from "./lines";
import { constantsOf, LONGEST_ROW, recordOf } from "./records";
import { remarkOn } from "./remarks";
import { chartHeight, chartWidth, type Face, type Size } from "./scene";
import type { Sheet } from "./sheet";
import { type Font, HEADING, LINE_HEIGHT, measure, SMALL, TINY, TITLE } from "./text";

export const SUFFIX_GAP = 6;
/** Room at a group's left for its triangle, and at a call's right for its arrow. */
export const ICON_ROOM = 22;
export const FRAME_HEADER = 26;
/** How far the cards behind a stack stand out. */
export const STACK_DEPTH = 8;

const LONGEST_TITLE = 40;
const LONGEST_STACK_LINE = 38;
/** A longer name of an input or output has its start on a second line. */
const LONGEST_TERMINAL = 22;
const JUNCTION = 20;
const MOST_WEIGHTS_NAMED = 3;
const MOST_COUNTED_IN_CHIP = 100;

export function titleFont({ shape }: Face): Font {
  return shape === "small" ? TINY : shape === "frame" || shape === "terminal" ? HEADING : TITLE;
}

/** A closed box has its name below, and keeps its suffix for the tooltip. */
export const showsSuffix = (face: Face) => face.suffix !== "" && (face.shape === "frame" || face.isRecord);

export function titleWidth(face: Face): number {
  return measure(face.title, titleFont(face)) + (showsSuffix(face) ? SUFFIX_GAP + measure(face.suffix, SMALL) : 0);
}

/** The size of a closed box. */
export function sizeOf(face: Face): Size {
  if (face.shape === "junction") return { width: JUNCTION, height: JUNCTION };
  const text = Math.max(
    titleWidth(face),
    chartWidth(face.tint?.chart),
    maximum(face.lines, (line) => measure(line, SMALL)),
  );
  const rows = face.lines.length * LINE_HEIGHT + (face.isRecord ? 6 : 0) + chartHeight(face.tint?.chart);
  if (face.shape === "small") return { width: even(Math.max(28, text + 16)), height: 18 + rows };
  const hasIcon = (face.shape === "group" && !face.isAtom) || face.callee !== null;
  const padding = hasIcon ? ICON_ROOM - 2 : face.shape === "group" ? 16 : 12;
  const least = face.shape === "group" ? 96 : 68;
  return { width: even(Math.max(least, text + 2 * padding)), height: (face.shape === "terminal" ? 24 : 26) + rows };
}

// An even width puts the centre line on a whole pixel.
const even = (width: number) => 2 * Math.ceil(width / 2);

/** Groups nest, so two that have the same lowest node and as many nodes are one, however they were named. */
const spanOf = (nodes: number[]) => `${nodes.reduce((a, b) => Math.min(a, b), Infinity)} ${nodes.length}`;

const isStacked = (child: Child): boolean =>
  isGroup(child) && (child.stack !== null || (!child.title && child.children.some(isStacked)));

/** Of a group, or the range of a stack. In the overview it starts with that of an arm whose frame is gone. */
function nameOf({ members, parent, anchor }: Item): string {
  const ends = [members[0], members[members.length - 1]].map((member) => (member as Group).name.split("."));
  // A member with one child has that child's name too.
  const depth = Math.min(...ends.map(({ length }) => length));
  const own = rangeName(ends[0].slice(0, depth).join("."), ends[1].slice(0, depth).join("."));
  const [arm, ...within] = ancestry((members[0] as Group).parent);
  return own && arm?.name && !within.length && !anchor && !parent?.parent ? `${arm.name}.${own}` : own;
}

export class Faces {
  private readonly model: Model;
  /** The author's titles, by `spanOf`. */
  private readonly titles = new Map<string, string>();

  constructor(
    private readonly sheet: Sheet,
    private readonly hierarchy: Hierarchy,
    private readonly coloring: Coloring,
    private readonly isFull: boolean,
    private readonly revealed: Set<number>,
    renames: Edit[],
  ) {
    this.model = sheet.subgraph.model;
    for (const { nodes, text } of renames)
      this.titles.set(spanOf(this.model.nodesOf(nodes).filter((node) => sheet.subgraph.drawn[node])), text);
  }

  face(item: Item): Face {
    const face: Face = {
      shape: item.isOpen ? "frame" : "group",
      title: "",
      suffix: "",
      hasCaption: false,
      lines: [],
      isRecord: false,
      isStack: item.members.length > 1,
      isAtom: false,
      isFaint: false,
      callee: null,
      tint: this.coloring.tints.get(item.index) ?? null,
      status: null,
      changes: 0,
    };
    const [first] = item.members;
    if (isGroup(first)) this.describeGroup(face, item, first);
    else if (face.isStack) this.describeTerminals(face, item);
    else if (this.sheet.subgraph.trimmed.stubs.has(first)) this.describeStub(face, first);
    else this.describeNode(face, first);
    const given = this.titles.size ? this.titles.get(spanOf(nodesOfItem(item))) : undefined;
    if (given) face.title = given + (item.members.length > 1 ? ` × ${item.members.length}` : "");
    if (nodeOfItem(item) >= 0) remarkOn(face, this.model, nodeOfItem(item));
    face.title = shorten(face.title, LONGEST_TITLE + (face.isStack ? 12 : 0));
    face.suffix = shorten(face.suffix, face.hasCaption || !showsSuffix(face) ? LONGEST_ROW : 28);
    const figure = this.coloring.figures.get(item.index);
    if (figure && item.isOpen && !item.anchor) [face.suffix, face.hasCaption] = [figure, true];
    else if (figure && !face.lines.some((line) => line.endsWith(` · ${figure}`))) face.lines.push(figure);
    const isBare = !given && face.shape === "operator" && face.lines.every((line) => line === face.suffix);
    if (isBare && this.sheet.subgraph.folding.isJoin(first as number))
      Object.assign(face, { shape: "junction", title: "+", lines: [] });
    return face;
  }

  /** What a node's chip says, or nothing if it hides nothing. */
  chip(item: Item): string {
    const node = nodeOfItem(item);
    const { model } = this;
    const { subgraph } = this.sheet;
    const { folding, drawn } = subgraph;
    const isHidden = (other: number) =>
      folding.role[other] === Role.Folded && !drawn[other] && !subgraph.isLeftOut(other);
    if (node < 0 || subgraph.trimmed.stubs.has(node)) return "";
    if (this.revealed.has(node)) return "fold";
    if (!folding.predecessors(node).some(isHidden)) return "";
    // A box that was recognised already says what the hidden operators are for.
    if (subgraph.isSimplified && this.hierarchy.labelOf.has(node)) return "";
    const hidden = folding.foldedBehind([node], MOST_COUNTED_IN_CHIP).filter((other) => !drawn[other]);
    if (subgraph.isSimplified) return hidden.length >= MOST_COUNTED_IN_CHIP ? "99+" : `+${hidden.length}`;
    if (hidden.length === 1) return `+ ${shorten(nodeTitle(model, hidden[0]), 22)}`;
    const count = hidden.length >= MOST_COUNTED_IN_CHIP ? "99+" : `+ ${hidden.length}`;
    const params = sumParams(model, new Set(hidden.flatMap((other) => folding.predecessors(other))));
    if (params) return `${count} ops · ${shortCount(params)} params`;
    return `${count} ${hidden.some((other) => model.form(other).flow === "shape") ? "shape" : "constant"} ops`;
  }

  private describeGroup(face: Face, item: Item, group: Group): void {
    const { page } = this.model;
    const count = item.members.length;
    const { title, detail, isAtom } = count > 1 && group.stack ? page.labels[group.stack.label] : group;
    const name = nameOf(item);
    const times = count > 1 ? ` × ${count}` : group.turns ? ` × ${group.turns}` : "";
    face.isStack ||= !item.isOpen && Boolean(group.turns);
    face.status = page.marks[group.owner]?.status ?? null;
    if (item.isOpen && !item.anchor) {
      face.title = (name || title || group.key) + times;
      face.hasCaption = group.caption !== "";
      face.suffix = group.caption || (name && title) || group.className;
      return;
    }
    face.title = (title || name || group.key) + times;
    face.suffix = [group.className, count > 1 && group.stack?.likeness].filter(Boolean).join(" · ");
    const aside = title ? unlessSaid(name, title) : unlessSaid(group.className, name);
    if (item.anchor) {
      const about = [aside, detail || (title && group.className)].filter(Boolean);
      face.lines = [shorten(group.caption || about.join(" · "), LONGEST_ROW)].filter(Boolean);
      const { length } = item.anchor.members;
      if (group.turns) face.lines.push(`a loop: totals are of all ${group.turns}`);
      if (length > 1 && group.stack) face.lines.push(`stack of ${length}: ${group.stack.likeness}`);
      const tint = this.coloring.tints.get(item.anchor.index);
      face.tint = tint && !tint.isSolid ? { color: tint.color, isSolid: false } : null;
      return;
    }
    const held = this.sheet.held[item.index];
    face.isAtom = isAtom && count === 1;
    face.changes = held.filter((node) => page.marks[node]).length;
    if (face.changes) face.status ??= wholeStatus(this.model, nodesOfItem(item));
    const parts = [aside, detail, face.isAtom ? "" : this.sizeText(item)];
    face.lines = group.caption ? [shorten(group.caption, LONGEST_ROW)] : lineOf(parts);
    // A stack is most of its model, so what it holds is worth a second line.
    const holdsStack = !face.isAtom && !title && group.children.some(isStacked);
    if ((times || holdsStack) && !group.caption && detail && !face.lines[0].includes(detail.split(" · ")[0]))
      face.lines.unshift(cutShort(detail, LONGEST_STACK_LINE));
  }

  private sizeText(item: Item): string {
    const params = sumParams(this.model, this.sheet.held[item.index]);
    if (params) return `${shortCount(params)} params`;
    const own = this.sheet.own(item);
    const operators = own.filter((node) => this.model.isOperator(node)).length;
    return operators || !own.length ? counted(operators, "op") : counted(own.length, "tensor");
  }

  private describeTerminals(face: Face, { members, isOpen }: Item): void {
    const [first, last] = [members[0], members[members.length - 1]].map((node) => this.model.name(node as number));
    if (!isOpen) face.shape = "terminal";
    face.title = `${(!isOpen && commonStart(first, last)) || rangeName(first, last)} × ${members.length}`;
  }

  /** Beyond a crop: the largest part that has the node and none of the crop. */
  private describeStub(face: Face, node: number): void {
    const { page } = this.model;
    const { outer } = this.sheet.subgraph.trimmed;
    const parts = this.model
      .groupsAround(node)
      .slice(1)
      .filter((group) => !outer.has(group));
    const names = parts.map((group) => page.groups[group].name || page.labels[page.groups[group].label].title);
    Object.assign(face, {
      shape: "small",
      isFaint: true,
      tint: null,
      title: names.find(Boolean) || nodeTitle(this.model, node),
    });
  }

  private describeNode(face: Face, node: number): void {
    const { model } = this;
    const { subgraph } = this.sheet;
    const { kind, callee, literal, op, heading, detail, family } = model.form(node);
    const isTerminal = kind === "input" || kind === "output";
    const isSmall = kind === "tuple" || kind === "item" || (isTerminal && model.graph(node).owner >= 0);
    face.shape = isSmall ? "small" : isTerminal ? "terminal" : "operator";
    face.title = nodeTitle(model, node);
    face.callee = callee !== null && model.functions.has(callee) ? callee : null;
    face.status = model.page.marks[node]?.status ?? null;
    face.isFaint = subgraph.isSimplified
      ? subgraph.folding.isHideable(node)
      : subgraph.folding.role[node] === Role.Folded;
    if (isTerminal) {
      const cut = face.title.length > LONGEST_TERMINAL ? face.title.lastIndexOf(".") : -1;
      const [start, end] = [face.title.slice(0, cut), face.title.slice(cut + 1)];
      if (cut > 0 && end.length > 5 && !isSmall) [face.title, face.lines] = [end, [shorten(start, LONGEST_LINE)]];
      return;
    }

    const label = this.hierarchy.labelOf.get(node);
    if (!this.isFull) face.title = label?.title || heading || face.title;
    const name = isSmall ? "" : unlessSaid(this.hierarchy.moduleName.get(node) ?? "", face.title);
    const caption = model.page.nodeCaptions[node];
    face.suffix = name;
    if (caption) face.lines.push(shorten(caption, LONGEST_ROW));
    if (kind === "constant" && label?.detail) face.lines.push(shorten(label.detail, LONGEST_ROW));
    else if (kind === "constant") face.lines.push(shorten(literal || op, LONGEST_LINE));
    else if (this.isFull && !isSmall) {
      face.lines.push(...recordOf(subgraph, node));
      face.isRecord = face.lines.length > 0;
    } else if (!isSmall) {
      const { weight, others } = constantsOf(subgraph, node);
      // A bias, or a norm's scale, is as long as the shape on the line says.
      const isTold = weight || family === "normalization" || model.form(node).primitive === "relu";
      // A layer whose inside is not known has too many weights to name one.
      const isSummed = others.length > (family === "other" ? 1 : MOST_WEIGHTS_NAMED);
      const params = isSummed ? sumParams(model, subgraph.folding.predecessors(node)) : 0;
      const telling = isTold ? [weight] : params ? [`${shortCount(params)} params`] : others;
      face.lines.push(...lineOf(label?.detail ? [name, label.detail] : [name, detail, ...telling]));
      // A long name must not hide a fused activation.
      if (name && label?.detail.includes(" + ") && !face.lines.at(-1)?.includes(" + "))
        face.lines.push(cutShort(label.detail));
    }
  }
}
