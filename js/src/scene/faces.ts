// What each box says, and the size that takes.

import { maximum } from "../graph/collections";
import { sumParams } from "../graph/figures";
import { Role } from "../graph/folding";
import { counted, nodeTitle, shapeText, shortCount, shorten, typeText } from "../graph/format";
import { type Group, type Hierarchy, isGroup } from "../graph/hierarchy";
import type { Model } from "../graph/model";
import { type Item, nodeOfItem } from "../graph/outline";
import { rangeName } from "../graph/runs";
import type { Coloring } from "./coloring";
import { chartHeight, type Face, type Size } from "./scene";
import type { Sheet } from "./sheet";
import { type Font, HEADING, LINE_HEIGHT, measure, SMALL, TINY, TITLE } from "./text";

export const SUFFIX_GAP = 6;
/** Room at a group's left for its triangle, and at a call's right for its arrow. */
export const ICON_ROOM = 22;
export const FRAME_HEADER = 26;
/** How far the cards behind a stack stand out. */
export const STACK_DEPTH = 8;

const LONGEST_TITLE = 40;
const LONGEST_LINE = 32;
const LONGEST_ROW = 52;
const MOST_ROWS = 8;
const MOST_COUNTED_IN_CHIP = 100;

export function titleFont({ shape }: Face): Font {
  return shape === "small" ? TINY : shape === "frame" || shape === "terminal" ? HEADING : TITLE;
}

export function titleWidth(face: Face): number {
  return measure(face.title, titleFont(face)) + (face.suffix ? SUFFIX_GAP + measure(face.suffix, SMALL) : 0);
}

/** The size of a closed box. */
export function sizeOf(face: Face): Size {
  const text = Math.max(
    titleWidth(face),
    maximum(face.lines, (line) => measure(line, SMALL)),
  );
  const rows = face.lines.length * LINE_HEIGHT + (face.isRecord ? 6 : 0) + chartHeight(face.tint?.chart);
  if (face.shape === "small") return { width: even(Math.max(28, text + 16)), height: 18 + rows };
  const padding = face.shape === "group" || face.callee !== null ? ICON_ROOM : 14;
  const least = face.shape === "group" ? 130 : 68;
  return { width: even(Math.max(least, text + 2 * padding)), height: (face.shape === "terminal" ? 24 : 26) + rows };
}

// An even width puts the centre line on a whole pixel.
const even = (width: number) => 2 * Math.ceil(width / 2);

export class Faces {
  private readonly model: Model;

  constructor(
    private readonly sheet: Sheet,
    private readonly hierarchy: Hierarchy,
    private readonly coloring: Coloring,
    private readonly isFull: boolean,
    private readonly revealed: Set<number>,
  ) {
    this.model = sheet.subgraph.model;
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
      isFaint: false,
      callee: null,
      tint: this.coloring.tints.get(item.index) ?? null,
      status: null,
      changes: 0,
    };
    const [first] = item.members;
    if (isGroup(first)) this.describeGroup(face, item, first);
    else if (face.isStack) this.describeTerminals(face, item);
    else this.describeNode(face, first);
    face.title = shorten(face.title, LONGEST_TITLE + (face.isStack ? 12 : 0));
    face.suffix = shorten(face.suffix, face.hasCaption ? LONGEST_ROW : 28);
    const figure = this.coloring.figures.get(item.index);
    if (figure && item.isOpen) [face.suffix, face.hasCaption] = [figure, true];
    else if (figure && !face.lines.some((line) => line.endsWith(` · ${figure}`))) face.lines.push(figure);
    return face;
  }

  /** What a node's chip says, or nothing if it hides nothing. */
  chip(item: Item): string {
    const node = nodeOfItem(item);
    const { model } = this;
    const { folding, drawn } = this.sheet.subgraph;
    if (node < 0) return "";
    if (this.revealed.has(node)) return "fold";
    if (!folding.predecessors(node).some((other) => folding.role[other] === Role.Folded && !drawn[other])) return "";
    const hidden = folding.foldedBehind([node], MOST_COUNTED_IN_CHIP).filter((other) => !drawn[other]);
    if (hidden.length === 1) return `+ ${shorten(nodeTitle(model, hidden[0]), 22)}`;
    const count = hidden.length >= MOST_COUNTED_IN_CHIP ? "99+" : `+ ${hidden.length}`;
    const params = sumParams(model, new Set(hidden.flatMap((other) => folding.predecessors(other))));
    if (params) return `${count} ops · ${shortCount(params)} params`;
    return `${count} ${hidden.some((other) => model.form(other).flow === "shape") ? "shape" : "constant"} ops`;
  }

  private describeGroup(face: Face, item: Item, group: Group): void {
    const { model } = this;
    const count = item.members.length;
    face.title = face.isStack
      ? `${rangeName(group.name, (item.members[count - 1] as Group).name)} × ${count}`
      : group.name;
    face.hasCaption = item.isOpen && group.caption !== "";
    face.suffix = face.hasCaption ? group.caption : group.className;
    face.status = model.page.marks[group.owner]?.status ?? null;
    if (item.anchor) {
      face.lines = [shorten(face.suffix, LONGEST_ROW)].filter(Boolean);
      face.tint = this.coloring.tints.get(item.anchor.index) ?? null;
    }
    if (item.isOpen) return;
    const held = this.sheet.held[item.index];
    face.changes = held.filter((node) => model.page.marks[node]).length;
    const operators = this.sheet.own(item).filter((node) => model.isOperator(node)).length;
    const params = sumParams(model, held);
    const each = face.isStack ? this.paramsOfEach(item) : 0;
    if (group.caption) face.lines.push(shorten(group.caption, LONGEST_ROW));
    else if (each) face.lines.push(`${counted(operators, "op")} · ${count} × ${shortCount(each)} params`);
    else face.lines.push(counted(operators, "op") + (params ? ` · ${shortCount(params)} params` : ""));
  }

  /** The parameters of one member, or 0 if the members share some and so differ. */
  private paramsOfEach(stack: Item): number {
    const sums = new Map(stack.members.map((member) => [member, 0]));
    for (const node of this.sheet.held[stack.index]) {
      const { params } = this.model.form(node);
      if (!params) continue;
      let member = this.hierarchy.groupOf[this.sheet.subgraph.holder[node]] as Group;
      while (!sums.has(member)) member = member.parent as Group;
      sums.set(member, (sums.get(member) as number) + params);
    }
    const distinct = new Set(sums.values());
    return distinct.size === 1 ? [...distinct][0] : 0;
  }

  private describeTerminals(face: Face, { members, isOpen }: Item): void {
    const [first, last] = [members[0], members[members.length - 1]].map((node) => this.model.name(node as number));
    if (!isOpen) face.shape = "terminal";
    face.title = `${rangeName(first, last)} × ${members.length}`;
  }

  private describeNode(face: Face, node: number): void {
    const { model } = this;
    const { kind, callee, attrs, literal, op } = model.form(node);
    const isTerminal = kind === "input" || kind === "output";
    const isSmall = kind === "tuple" || kind === "item" || (isTerminal && model.graph(node).owner >= 0);
    face.shape = isSmall ? "small" : isTerminal ? "terminal" : "operator";
    face.title = nodeTitle(model, node);
    face.callee = callee !== null && model.functions.has(callee) ? callee : null;
    face.status = model.page.marks[node]?.status ?? null;
    face.isFaint = this.sheet.subgraph.folding.role[node] === Role.Folded;
    if (isTerminal) return;

    const activation = attrs.find(([name]) => name === "fused_activation_function")?.[1];
    if (activation && activation !== "NONE") face.title += ` + ${activation}`;
    const module = this.hierarchy.moduleName.get(node) ?? "";
    const letters = (name: string) => name.toLowerCase().replaceAll("_", "");
    if (!isSmall && letters(module) !== letters(face.title)) face.suffix = module;
    const caption = model.page.nodeCaptions[node];
    if (caption) face.lines.push(shorten(caption, LONGEST_ROW));
    if (kind === "constant") face.lines.push(shorten(literal || op, LONGEST_LINE));
    else if (this.isFull && !isSmall) {
      face.lines.push(...this.record(node));
      face.isRecord = face.lines.length > 0;
    } else if (!isSmall) face.lines.push(...this.constantsLine(node));
  }

  /** Like `W 64×3×7×7 · B 64`: weights first, then literals, as far as they fit. */
  private constantsLine(node: number): string[] {
    const { model } = this;
    const { folding, drawn } = this.sheet.subgraph;
    const weights: string[] = [];
    const computed: string[] = [];
    const literals: string[] = [];
    model.operands(node).forEach((operand, slot) => {
      const value = folding.source(operand);
      if (value < 0 || drawn[model.producer[value]] || folding.role[model.producer[value]] === Role.Drawn) return;
      const { literal, params, flow } = model.form(model.producer[value]);
      const { shape, dtype } = model.type(value);
      const slotName = model.form(node).inputNames[slot];
      // `x2` or a kernel's own parameter tells less than the end of the weight's name.
      const role =
        (/^(|x\d|other|[lr]hs|.*\..*)$/.test(slotName) && /(weight|bias)$/.exec(model.valueName(value))?.[0]) ||
        slotName;
      const isFolded = folding.role[model.producer[value]] === Role.Folded;
      if (literal && !params) literals.push(shorten(role ? `${role} = ${literal}` : literal, LONGEST_LINE - 6));
      else if (!isFolded || (dtype.includes("float") && /^[\d×]+$/.test(shape ?? ""))) {
        const isMatrix =
          (params > 0 || flow === "weight" || isFolded) && !weights.length && !computed.length && shape?.includes("×");
        const isProduct = ["linear", "convolution", "embedding"].includes(model.form(node).family);
        (isFolded ? computed : weights).push(
          `${isMatrix && isProduct ? "W" : shorten(role || "const", 12)} ${shapeText(model, value)}`.trim(),
        );
      }
    });
    const isComputedWeight = computed[0]?.startsWith("W ");
    const parts = [...(isComputedWeight ? [...computed, ...weights] : [...weights, ...computed]), ...literals].filter(
      Boolean,
    );
    let shown = 1;
    while (shown < parts.length && parts.slice(0, shown + 1).join(" · ").length <= LONGEST_LINE) shown++;
    const rest = parts.length > shown ? ` · +${parts.length - shown}` : "";
    return parts.length ? [parts.slice(0, shown).join(" · ") + rest] : [];
  }

  private record(node: number): string[] {
    const { model } = this;
    const { inputNames, outputNames, uniform, attrs } = model.form(node);
    const operands = model.operands(node).flatMap((value, slot) => {
      if (value < 0) return [];
      const { literal, params } = model.form(model.producer[this.sheet.subgraph.folding.source(value)]);
      return `${inputNames[slot] || `in${slot}`}: ${(!params && literal) || typeText(model, value)}`;
    });
    const results = model
      .outputs(node)
      .map((value, slot) => `→ ${outputNames[slot] || `out${slot}`}: ${typeText(model, value)}`);
    const settings = [uniform, attrs].map((rows) => rows.map(([name, text]) => `${name}: ${text}`));
    return [operands, results, ...settings].flatMap((rows) => {
      const kept =
        rows.length > MOST_ROWS ? [...rows.slice(0, MOST_ROWS - 1), `… ${rows.length - MOST_ROWS + 1} more`] : rows;
      return kept.map((row) => shorten(row, LONGEST_ROW));
    });
  }
}
