// Colours by a series of numbers: the scale, each box's place on it, and a stack's bar chart.

import { maximum } from "../graph/collections";
import { boxText, quantity } from "../graph/figures";
import { shorten } from "../graph/format";
import { isGroup, nodesOf } from "../graph/hierarchy";
import type { Item } from "../graph/outline";
import type { Series, Total } from "../graph/series";
import type { WireSeries } from "../graph/wire";
import { along, DIVERGING, INFINITE, NOT_A_NUMBER, SEQUENTIAL, type Themed } from "./colors";
import type { Bar, Legend, Tint } from "./scene";
import type { Sheet } from "./sheet";

export interface Coloring {
  /** By item index. */
  tints: Map<number, Tint>;
  figures: Map<number, string>;
  legend: Legend | null;
}

/** A scale turns logarithmic where the largest value is this many times the median. */
const WIDE_RANGE = 30;
const MOST_BARS = 64;
const LEAST_BAR = 0.08;

interface Member {
  name: string;
  value: number | null;
}

interface Measured {
  item: Item;
  total: Total;
  /** Those of a stack. */
  members: Member[];
  /** What the colour stands for. A stack's is one member's share, so that it is not hot for being many. */
  level: number | null;
}

export function byNumbers(sheet: Sheet, series: Series): Coloring {
  const { about } = series;
  const measured = sheet.items.filter((item) => !item.isOpen).map((item) => measure(sheet, series, item));
  const scale = new Scale(
    about,
    measured.map(({ level }) => level),
  );
  const tints = new Map<number, Tint>();
  const figures = openFigures(sheet, series);
  for (const { item, total, members, level } of measured) {
    const text = boxText(about, total) || (holdsOperator(sheet, item) ? about.absent : "");
    const remark = stackRemark(about, members);
    if (text) figures.set(item.index, remark ? text + remark : text);
    if (level === null) continue;
    const bars = members.length ? barsOf(members, scale.ofMembers(members)) : undefined;
    tints.set(item.index, { ...solid(scale.color(level)), chart: bars && { kind: "bars", bars } });
  }
  return { tints, figures, legend: scale.legend() };
}

const solid = ({ light, dark }: Themed<string>): Tint => ({ color: light, inDark: dark, isSolid: true });

function holdsOperator(sheet: Sheet, item: Item): boolean {
  return sheet.held[item.index].some((node) => sheet.subgraph.model.isOperator(node));
}

/** An open group keeps the reading that was given for it, which none of its boxes shows. */
export function openFigures(sheet: Sheet, series: Series): Map<number, string> {
  const figures = new Map<number, string>();
  const heldIn = ({ index, end }: Item) => [...new Set(sheet.held.slice(index, end).flat())];
  for (const item of series.about.groups.length ? sheet.items : []) {
    if (!item.isOpen || !item.parent || item.members.length > 1) continue;
    const [largest] = series.groupsWithin(heldIn(item));
    if (largest && !item.children.some((child) => series.groupsWithin(heldIn(child))[0] === largest))
      figures.set(item.index, boxText(series.about, series.read(heldIn(item))));
  }
  return figures;
}

function measure(sheet: Sheet, series: Series, item: Item): Measured {
  const total = series.read(sheet.held[item.index]);
  const members = item.members.length > 1 && total.value !== null ? membersOf(sheet, series, item) : [];
  const faults = total.readings.filter((reading) => !Number.isFinite(reading));
  if (faults.length) return { item, total, members, level: faults.find(Number.isNaN) ?? faults[0] };
  const shares = series.about.reduce === "sum" ? members.filter(({ value }) => value !== null).length : 1;
  return { item, total, members, level: total.value === null ? null : total.value / (shares || 1) };
}

function membersOf(sheet: Sheet, series: Series, stack: Item): Member[] {
  const { model, holder } = sheet.subgraph;
  const placeOf = new Map<number, number>();
  for (const [place, member] of stack.members.entries()) for (const node of nodesOf(member)) placeOf.set(node, place);
  const held: number[][] = stack.members.map(() => []);
  for (const node of sheet.held[stack.index]) held[placeOf.get(holder[node]) ?? 0].push(node);
  const members = stack.members.map((member, place) => ({
    name: isGroup(member) ? member.name || `no. ${place + 1}` : model.name(member),
    value: series.read(held[place]).value,
  }));
  return members.some(({ value }) => value !== null) ? members : [];
}

/** The first that is not finite, else the least under "min" and the furthest from zero under the rest. */
function extremeOf(members: Member[], reduce: WireSeries["reduce"]): Member {
  const rank = ({ value }: Member) => {
    if (value === null) return -Infinity;
    if (!Number.isFinite(value)) return Infinity;
    return reduce === "min" ? -value : reduce === "max" ? value : Math.abs(value);
  };
  return members.reduce((best, member) => (rank(member) > rank(best) ? member : best));
}

function stackRemark({ reduce, unit }: WireSeries, members: Member[]): string {
  if (!members.length) return "";
  const extreme = extremeOf(members, reduce);
  const [name, value] = [shorten(extreme.name, 24), extreme.value as number];
  if (!Number.isFinite(value)) return `, first in ${name}`;
  if (members.every((member) => member.value !== null && quantity(member.value, unit) === quantity(value, unit)))
    return reduce === "sum" ? ` · ${quantity(value, unit)} each` : ", in each";
  return reduce === "max" || reduce === "min" ? `, in ${name}` : `, most in ${name}`;
}

/** In a long stack, one bar stands for the extreme of several neighbours. */
function barsOf(members: Member[], scale: Scale): (Bar | null)[] {
  const width = Math.ceil(members.length / MOST_BARS);
  const shown: Member[] = [];
  for (let start = 0; start < members.length; start += width)
    shown.push(extremeOf(members.slice(start, start + width), scale.about.reduce));
  const extreme = extremeOf(shown, scale.about.reduce);
  const tallest = maximum(shown, ({ value }) => (value !== null && Number.isFinite(value) ? scale.height(value) : 0));
  return shown.map((member) => {
    const { value } = member;
    if (value === null) return null;
    const height = Number.isFinite(value) ? scale.height(value) / (tallest || 1) : 1;
    return {
      height: Math.max(LEAST_BAR, height),
      isExtreme: !Number.isFinite(value) || (value === extreme.value && shown.some((other) => other.value !== value)),
    };
  });
}

class Scale {
  private readonly faults: number[];
  private readonly isEmpty: boolean;
  private readonly isLogarithmic: boolean;
  private readonly low: number;
  private readonly high: number;
  private readonly colors: Themed<string[]>;

  constructor(
    readonly about: WireSeries,
    levels: (number | null)[],
  ) {
    const known = levels.filter((level) => level !== null);
    const finite = known.filter(Number.isFinite).sort((a, b) => a - b);
    const positive = finite.filter((level) => level > 0);
    const isSigned = finite[0] < 0;
    this.faults = known.filter((level) => !Number.isFinite(level));
    this.isEmpty = !finite.length;
    this.high = maximum(finite, Math.abs);
    const isWide = positive.length === finite.length && this.high / finite[finite.length >> 1] >= WIDE_RANGE;
    const isAsked = about.scale === "log" && !isSigned && positive[0] < this.high;
    this.isLogarithmic = about.scale === "auto" ? isWide : isAsked;
    this.low = isSigned ? -this.high : this.isLogarithmic ? positive[0] : 0;
    this.colors = isSigned ? DIVERGING : SEQUENTIAL;
  }

  /** A stack's bars have a range of their own, which is logarithmic only if that is wide too. */
  ofMembers(members: Member[]): Scale {
    const values = members.map(({ value }) => value);
    const own = new Scale({ ...this.about, scale: "log" }, values);
    const isLogarithmic = (this.isLogarithmic || this.about.scale === "log") && own.high >= WIDE_RANGE * own.low;
    return isLogarithmic ? own : new Scale({ ...this.about, scale: "linear" }, values);
  }

  /** From 0 to 1. */
  private position(value: number): number {
    // Halved, so that the distance between the ends cannot overflow.
    const at = this.isLogarithmic ? Math.log : (number: number) => number / 2;
    return Math.max(0, (at(value) - at(this.low)) / (at(this.high) - at(this.low) || 1));
  }

  height(value: number): number {
    return this.isLogarithmic ? this.position(value) : Math.abs(value);
  }

  color(value: number): Themed<string> {
    if (!Number.isFinite(value)) {
      const color = Number.isNaN(value) ? NOT_A_NUMBER : INFINITE;
      return { light: color, dark: color };
    }
    return {
      light: along(this.colors.light, this.position(value)),
      dark: along(this.colors.dark, this.position(value)),
    };
  }

  legend(): Legend {
    const { title, unit, note } = this.about;
    const swatches: Legend["swatches"] = [];
    if (this.faults.some(Number.isNaN)) swatches.push(["NaN", NOT_A_NUMBER]);
    if (!this.faults.every(Number.isNaN)) swatches.push(["infinite", INFINITE]);
    if (this.isEmpty && !swatches.length) swatches.push(["nothing to colour here", ""]);
    if (note) swatches.push([shorten(note, 64), ""]);
    const [low, high] = [quantity(this.low, unit), quantity(this.high, unit)];
    return {
      title: shorten(title, 48) + (this.isLogarithmic ? " (log scale)" : ""),
      swatches,
      ramp: this.isEmpty ? null : { colors: this.colors.light, inDark: this.colors.dark, low, high },
    };
  }
}
