// What there is to draw: plain data that crosses from the worker. It holds no theme and no selection.

import type { WireTensor } from "../graph/tensor-wire";
import type { Status } from "../graph/wire";
import type { Font } from "./text";

export interface Point {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

export interface Rect extends Point, Size {}

export type Shape = "operator" | "terminal" | "small" | "junction" | "group" | "frame";

export interface Bar {
  /** From 0 to 1. */
  height: number;
  /** The member that the box names, or one that is not finite. */
  isExtreme: boolean;
}

/** At the foot of a box. A member that was not measured leaves a gap among the bars. */
export type Chart =
  | { kind: "bars"; bars: (Bar | null)[] }
  | { kind: "mix"; parts: { color: string; weight: number }[] }
  | ({ kind: "tensor"; tensor: WireTensor } & Size);

export const chartHeight = (chart: Chart | undefined) =>
  chart?.kind === "tensor" ? chart.height + 8 : chart ? { bars: 26, mix: 8 }[chart.kind] : 0;
export const chartWidth = (chart: Chart | undefined) => (chart?.kind === "tensor" ? chart.width : 0);

export interface Tint {
  color: string;
  /** The colour in the dark theme, where that differs. */
  inDark?: string;
  chart?: Chart;
  /** A heat map fills the box with the colour itself; the rest only tint it. */
  isSolid: boolean;
}

export interface Face {
  shape: Shape;
  title: string;
  /** A module's name or class. A frame or a record shows it after the title. */
  suffix: string;
  /** The suffix is a caption, which a frame must find room for. */
  hasCaption: boolean;
  lines: string[];
  /** Lines are rows of a table, set flush left. */
  isRecord: boolean;
  isStack: boolean;
  /** A group that reads as one operator, and shows that it opens only under the pointer. */
  isAtom: boolean;
  /** A folded node that is shown all the same. */
  isFaint: boolean;
  /** The function that a double-click opens. */
  callee: string | null;
  tint: Tint | null;
  status: Status | null;
  /** How many marked nodes a closed box holds. */
  changes: number;
}

/** A chip or a note, beside its box. */
export interface Tag extends Rect {
  lines: string[];
}

export interface Label extends Point {
  text: string;
  net: number;
}

/** What only the frame of a callout has. */
export interface Callout {
  /** The closed box that it explains. */
  anchor: number;
  /** The shape that joins the two: x, y pairs. A beam is filled, and a leader is a line. */
  tie: { kind: "beam" | "leader"; points: number[] };
  /** Which of the like blocks it shows, from 0, and how many there are. */
  at: number;
  count: number;
  /** For a step back and a step on: what each open path becomes. */
  previous: Record<string, string>;
  next: Record<string, string>;
}

export interface Box extends Rect, Face {
  /** The path of a group or stack; empty for a node. */
  key: string;
  /** The node that it is, or that owns the group; else -1. */
  node: number;
  /** Its first drawn node, by which it is found again in another scene. */
  firstNode: number;
  /** A hidden node belongs to a group only if it shares this many scopes with its holder. */
  scopeDepth: number;
  parent: number;
  /** Boxes are in pre-order: the descendants come before `end`. */
  end: number;
  /** The wires directly inside a frame. */
  firstWire: number;
  endWire: number;
  /** A callout's parent is box 0. Its labels name what enters and leaves, and those wires start or end at it. */
  callout: Callout | null;
  chip: Tag | null;
  note: Tag | null;
  labels: Label[];
  /** The box with its chip, note and labels. */
  reach: Rect;
}

/** Relative to its frame, so that identical groups share their routes. */
export interface Route {
  /** x, y pairs, from port to port. */
  points: number[];
  /** The part that no earlier wire of the same value has drawn. */
  unshared: number[];
  bounds: Rect;
}

/** One level's part of a line. */
export interface Wire {
  net: number;
  frame: number;
  route: Route;
  /** The part before this one, or -1 at the source. */
  previous: number;
  /** The box where the line ends, or -1 if it goes on through a frame. */
  target: number;
  isBack: boolean;
  status: Status | null;
}

/** One line, with all its branches: a value, or a bundle of them between closed boxes. */
export interface Net {
  source: number;
  values: number[];
  wires: number[];
}

export interface Legend {
  title: string;
  swatches: [label: string, color: string][];
  ramp: { colors: string[]; inDark: string[]; low: string; high: string } | null;
}

/** On the rim of a box. */
export interface Sign {
  box: number;
  kind: "failure" | "decision" | "gap" | "frozen" | "trainable";
  /** How many such places a closed box holds. */
  count: number;
}

export interface CardLine {
  text: string;
  font: Font;
  isMuted: boolean;
}

/** What the page's remarks add to the drawing. The card tells of a failure. */
export interface Annex {
  signs: Sign[];
  card: (Rect & { lines: CardLine[]; leader: number[] }) | null;
  idleLayers: (Rect & { text: string })[];
}

export interface Scene extends Size {
  page: number;
  function: string;
  isHorizontal: boolean;
  /** Box 0 is a frame round everything, and is not drawn. */
  boxes: Box[];
  /** The boxes that are callouts. Each comes after its anchor. */
  panels: number[];
  wires: Wire[];
  nets: Net[];
  legend: Legend | null;
  annex: Annex;
  /** Per node, the box that stands for it, or -1. */
  boxOf: Int32Array;
  /** Per node, how many scopes it shares with its holder; `DRAWN` for a node that is its own holder. */
  sharedDepth: Int32Array;
  /** The state that gives this scene again. */
  expanded: string[];
  callouts: string[];
  /** Why the last edit, a group, could not be made; else empty. */
  refusal: string;
  revealed: string[];
}

export const DRAWN = 1 << 30;

export function boundsOf(rects: Rect[]): Rect {
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
  for (const { x, y, width, height } of rects) {
    [left, top] = [Math.min(left, x), Math.min(top, y)];
    [right, bottom] = [Math.max(right, x + width), Math.max(bottom, y + height)];
  }
  return { x: left, y: top, width: right - left, height: bottom - top };
}

export function overlaps(a: Rect, b: Rect): boolean {
  return a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height;
}

export function contains(rect: Rect, { x, y }: Point): boolean {
  return x >= rect.x && x <= rect.x + rect.width && y >= rect.y && y <= rect.y + rect.height;
}

export function inflated({ x, y, width, height }: Rect, by: number): Rect {
  return { x: x - by, y: y - by, width: width + 2 * by, height: height + 2 * by };
}

export function centreOf({ x, y, width, height }: Rect): Point {
  return { x: x + width / 2, y: y + height / 2 };
}
