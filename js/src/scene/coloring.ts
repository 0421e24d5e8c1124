// A colour for each closed item, the figure behind it, and the legend.

import { groupBy, maximum } from "../graph/collections";
import { type Sum, sumBytes, sumMacs, sumParams } from "../graph/figures";
import { counted, shortBytes, shortCount, shorten, shortNumber, spanPlace } from "../graph/format";
import { isGroup } from "../graph/hierarchy";
import { type Item, nodeOfItem, nodesOfItem } from "../graph/outline";
import type { ColorBy, Overlay } from "../graph/state";
import { along, CATEGORIES, DIVERGING, FAMILY_COLORS, NEUTRAL, SEQUENTIAL } from "./colors";
import type { Legend, Tint } from "./scene";
import type { Sheet } from "./sheet";

export interface Coloring {
  /** By item index. */
  tints: Map<number, Tint>;
  figures: Map<number, string>;
  legend: Legend | null;
}

interface Reading {
  value: number;
  text: string;
}

/** A scale turns logarithmic where the largest value is this many times the median. */
const WIDE_RANGE = 30;

export function colorItems(sheet: Sheet, colorBy: ColorBy, overlay: Overlay | null): Coloring {
  const { model } = sheet.subgraph;
  switch (colorBy) {
    case "dtype":
      return byCategory(sheet, "dtype", (item) => {
        const [value] = model.results(nodesOfItem(item).at(-1) as number);
        return value === undefined ? "" : model.type(value).dtype;
      });
    case "scope":
      return byCategory(sheet, "Scope", (item) => {
        const [first] = item.members;
        const parts = model.scopeParts(model.page.scopeOf[nodesOfItem(item)[0]]);
        const name = isGroup(first) ? first.name : (parts.at(-1) ?? "");
        return item.members.length > 1 ? name.replace(/\d+/g, "N") : name;
      });
    case "span":
      return byCategory(sheet, "Source", (item) => {
        const places = new Set(
          nodesOfItem(item)
            .map((node) => model.span(node))
            .map((span) => span && spanPlace(span)),
        );
        return (places.size === 1 && [...places][0]) || "";
      });
    case "macs":
      return byCost(sheet, "MACs", shortCount, " MACs", (nodes) => sumMacs(model, nodes));
    case "memory":
      return byCost(sheet, "Activation bytes", shortBytes, "", (nodes) => sumBytes(model, nodes));
    case "params":
      return byNumber(sheet, "Parameters", shortCount, (item) => {
        const value = sumParams(model, sheet.held[item.index]);
        return value
          ? { value, text: isGroup(item.members[0]) && item.members.length === 1 ? "" : `${shortCount(value)} params` }
          : null;
      });
    default:
      return colorBy === "overlay" && overlay ? byOverlay(sheet, overlay) : byFamily(sheet);
  }
}

const closedItems = (sheet: Sheet) => sheet.items.filter((item) => !item.isOpen);

function byFamily(sheet: Sheet): Coloring {
  const { model } = sheet.subgraph;
  const tints = new Map<number, Tint>();
  const shared = new Map(Object.entries(FAMILY_COLORS).map(([family, color]) => [family, { color, isSolid: false }]));
  for (const item of closedItems(sheet)) {
    const [first] = item.members;
    // A layer that is one operator and its projections, as Relay's batch norm is, has that operator's colour.
    const operators = isGroup(first) ? first.nodes.filter((node) => model.isOperator(node)) : [nodeOfItem(item)];
    const node = isGroup(first) && first.kind === "fused" ? first.owner : operators.length === 1 ? operators[0] : -1;
    const tint = node >= 0 && shared.get(model.form(node).family);
    if (tint) tints.set(item.index, tint);
  }
  return { tints, figures: new Map(), legend: null };
}

/** The most frequent categories get the legend. The rest reuse its colours, or stay grey where that would mislead. */
function byCategory(sheet: Sheet, title: string, categoryOf: (item: Item) => string, mayReuse = true): Coloring {
  const categories = [...groupBy(closedItems(sheet), categoryOf)].filter(([name]) => name);
  if (categories.length > CATEGORIES.length) categories.sort((a, b) => b[1].length - a[1].length);
  const tints = new Map<number, Tint>();
  categories.forEach(([, items], rank) => {
    const color = mayReuse ? CATEGORIES[rank % CATEGORIES.length] : (CATEGORIES[rank] ?? NEUTRAL);
    for (const item of items) tints.set(item.index, { color, isSolid: false });
  });
  const swatches = categories
    .slice(0, CATEGORIES.length)
    .map(([name], rank): [string, string] => [shorten(name, 32), CATEGORIES[rank]]);
  const others = categories.length - swatches.length;
  if (others) swatches.push([`${others} more${mayReuse ? ", in the same colours" : ""}`, mayReuse ? "" : NEUTRAL]);
  return { tints, figures: new Map(), legend: { title, swatches, ramp: null } };
}

function byCost(
  sheet: Sheet,
  title: string,
  format: (value: number) => string,
  unit: string,
  sumOf: (nodes: number[]) => Sum,
): Coloring {
  let isSymbolic = false;
  const coloring = byNumber(sheet, title, format, (item) => {
    const sum = sumOf(sheet.held[item.index]);
    isSymbolic ||= sum.isSymbolic;
    const text = sum.text(format, 1);
    return text ? { value: sum.value || Number.NaN, text: text + unit } : null;
  });
  if (isSymbolic && coloring.legend) coloring.legend.title += ", symbols taken as 1";
  return coloring;
}

function byNumber(
  sheet: Sheet,
  title: string,
  format: (value: number) => string,
  read: (item: Item) => Reading | null,
): Coloring {
  const figures = new Map<number, string>();
  const values = new Map<number, number>();
  for (const item of closedItems(sheet)) {
    const reading = read(item);
    if (reading?.text) figures.set(item.index, reading.text);
    if (reading && Number.isFinite(reading.value)) values.set(item.index, reading.value);
  }
  const tints = new Map<number, Tint>();
  if (!values.size)
    return { tints, figures, legend: { title, swatches: [["nothing to colour here", ""]], ramp: null } };

  const all = [...values.values()].sort((a, b) => a - b);
  const largest = maximum(all, Math.abs);
  const [smallest] = all;
  const isSigned = smallest < 0;
  const isLogarithmic = smallest > 0 && largest / all[all.length >> 1] >= WIDE_RANGE;
  const low = isSigned ? -largest : isLogarithmic ? smallest : 0;
  // Halved, so that the distance between the ends cannot overflow.
  const scale = isLogarithmic ? Math.log : (value: number) => value / 2;
  const colors = isSigned ? DIVERGING : SEQUENTIAL;
  for (const [index, value] of values) {
    tints.set(index, {
      color: along(colors, (scale(value) - scale(low)) / (scale(largest) - scale(low) || 1)),
      isSolid: true,
    });
  }
  const ramp = { colors, low: format(low), high: format(largest) };
  return { tints, figures, legend: { title: isLogarithmic ? `${title} (log scale)` : title, swatches: [], ramp } };
}

function byOverlay(sheet: Sheet, overlay: Overlay): Coloring {
  const { model } = sheet.subgraph;
  const title = shorten(overlay.title, 48);
  const byItem = groupBy(overlay.entries, ([id]) => sheet.itemOf[model.nodesOf([id])[0]]);
  const valuesOf = (item: Item) => byItem.get(item.index)?.map(([, value]) => value) ?? [];
  if (overlay.entries.every(([, value]) => typeof value === "number")) {
    return byNumber(sheet, title, shortNumber, (item) => {
      const values = valuesOf(item) as number[];
      const value = values.reduce((a, b) => a + b, 0);
      return values.length ? { value, text: (values.length > 1 ? "total " : "") + shortNumber(value) } : null;
    });
  }
  const talliesOf = (item: Item) => [...groupBy(valuesOf(item), String)].sort((a, b) => b[1].length - a[1].length);
  const coloring = byCategory(sheet, title, (item) => talliesOf(item)[0]?.[0] ?? "", false);
  for (const item of closedItems(sheet)) {
    const tallies = talliesOf(item);
    const parts = tallies
      .slice(0, 2)
      .map(([label, { length }]) => (valuesOf(item).length > 1 ? `${length} ` : "") + shorten(label, 24));
    if (tallies.length > 2) parts.push(counted(tallies.length - 2, "other"));
    if (parts.length) coloring.figures.set(item.index, parts.join(" · "));
  }
  return coloring;
}
