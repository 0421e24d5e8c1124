// Colours by category. Each has its colour from a list of all that the function holds, whatever is open.

import { groupBy, range } from "../graph/collections";
import { boxText, tallies } from "../graph/figures";
import { shorten, spanPlace } from "../graph/format";
import { type Child, isGroup, nodesOf } from "../graph/hierarchy";
import { type Item, nodeOfItem, nodesOfItem } from "../graph/outline";
import type { Series } from "../graph/series";
import { CATEGORIES, NEUTRAL } from "./colors";
import { type Coloring, openFigures } from "./heat";
import type { Tint } from "./scene";
import type { Sheet } from "./sheet";

/** A category's part of a box. */
interface Share {
  name: string;
  weight: number;
}

interface Categories {
  title: string;
  /** In the order in which they take colours; repeats do not count. */
  all: string[];
  /** Whether those past the palette take its colours again, or stay grey because that would mislead. */
  mayReuse: boolean;
  /** The largest first. */
  sharesOf(item: Item): Share[];
}

function colorCategories(sheet: Sheet, { title, all, mayReuse, sharesOf }: Categories): Coloring {
  const ranks = new Map([...new Set(all)].filter(Boolean).map((name, rank) => [name, rank]));
  const rankOf = (name: string) => ranks.get(name) ?? ranks.size;
  const colorOf = (name: string) => CATEGORIES[mayReuse ? rankOf(name) % CATEGORIES.length : rankOf(name)] ?? NEUTRAL;
  const tints = new Map<number, Tint>();
  const seen = new Set<string>();
  for (const item of sheet.items) {
    const shares = item.isOpen ? [] : sharesOf(item).filter(({ name }) => name);
    if (!shares.length) continue;
    for (const { name } of shares) seen.add(name);
    const parts = shares.map(({ name, weight }) => ({ color: colorOf(name), weight }));
    const chart = parts.length > 1 ? { kind: "mix" as const, parts } : undefined;
    tints.set(item.index, { color: parts[0].color, isSolid: false, chart });
  }
  const names = [...seen].sort((a, b) => rankOf(a) - rankOf(b));
  const listed = names.filter((name) => colorOf(name) !== NEUTRAL).slice(0, CATEGORIES.length);
  const swatches = listed.map((name): [string, string] => [shorten(name, 32), colorOf(name)]);
  const others = names.length - listed.length;
  if (others) swatches.push([`${others} more${mayReuse ? ", in the same colours" : ""}`, mayReuse ? "" : NEUTRAL]);
  return { tints, figures: new Map(), legend: { title: shorten(title, 48), swatches, ramp: null } };
}

function mostFrequentFirst(names: string[]): string[] {
  return [...groupBy(names, (name) => name)].sort((a, b) => b[1].length - a[1].length).map(([name]) => name);
}

export function byLabels(sheet: Sheet, series: Series): Coloring {
  const { about } = series;
  const labels = about.labels ?? [];
  const totalOf = (item: Item) => series.read(sheet.held[item.index]);
  const counts = tallies(series.read(range(0, sheet.subgraph.model.size)));
  const { tints, legend } = colorCategories(sheet, {
    title: about.title,
    all: labels.length > CATEGORIES.length ? [...counts.map(({ label }) => labels[label]), ...labels] : labels,
    mayReuse: false,
    sharesOf: (item) => tallies(totalOf(item)).map(({ label, count }) => ({ name: labels[label], weight: count })),
  });
  const figures = openFigures(sheet, series);
  for (const index of tints.keys()) figures.set(index, boxText(about, totalOf(sheet.items[index])));
  return { tints, figures, legend };
}

/** A group has the types that its MACs are done in, or with none, those of its drawn operators. */
export function byDtype(sheet: Sheet, macs: Series): Coloring {
  const { model, graph } = sheet.subgraph;
  const dtypeOf = (node: number) => model.form(node).computesIn;
  const sharesOf = (item: Item): Share[] => {
    const nodes = nodesOfItem(item);
    const products = nodes.filter((node) => macs.about.nodes[node]);
    const weightOf = (alike: number[]) => (products.length ? (macs.read(alike).value ?? 0) : alike.length);
    const byType = groupBy((products.length ? products : nodes).filter(dtypeOf), dtypeOf);
    return Array.from(byType, ([name, alike]) => ({ name, weight: weightOf(alike) })).sort(
      (a, b) => b.weight - a.weight,
    );
  };
  const all = mostFrequentFirst(range(graph.first, graph.end).map(dtypeOf));
  const coloring = colorCategories(sheet, { title: "dtype", all, mayReuse: false, sharesOf });
  for (const index of coloring.tints.keys()) {
    if (nodeOfItem(sheet.items[index]) >= 0) continue;
    const names = sharesOf(sheet.items[index]).map(({ name }) => shorten(name, 16));
    coloring.figures.set(index, [...names.slice(0, 3), ...(names.length > 3 ? ["…"] : [])].join(" + "));
  }
  return coloring;
}

/** Numbered namesakes are one category, so that a layer keeps its colour when it leaves its stack. */
export function byScope(sheet: Sheet): Coloring {
  const { model } = sheet.subgraph;
  const nameOf = (child: Child) => {
    // A block that was found has no name of its own, and lies in its nodes' scope.
    const name =
      (isGroup(child) && child.name) || (model.page.scopes[model.page.scopeOf[nodesOf(child)[0]]]?.name ?? "");
    return name.replace(/(?<=^|[._/])\d+(?=$|[._/])/g, "N");
  };
  // Breadth first, so that the boxes of the first screen differ.
  const children = [...sheet.items[0].members];
  for (const child of children) if (isGroup(child)) for (const inner of child.children) children.push(inner);
  const sharesOf = ({ members: [first] }: Item) => [{ name: nameOf(first), weight: 1 }];
  return colorCategories(sheet, { title: "Scope", all: children.slice(1).map(nameOf), mayReuse: true, sharesOf });
}

export function bySource(sheet: Sheet): Coloring {
  const { model } = sheet.subgraph;
  const placeOf = (node: number) => {
    const span = model.span(node);
    return span ? spanPlace(span) : "";
  };
  const sharesOf = (item: Item) => {
    const places = new Set(nodesOfItem(item).map(placeOf));
    return places.size === 1 ? [{ name: [...places][0], weight: 1 }] : [];
  };
  const all = nodesOf(sheet.items[0].members[0]).map(placeOf);
  return colorCategories(sheet, { title: "Source", all, mayReuse: true, sharesOf });
}
