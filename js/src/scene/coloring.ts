// A colour for each closed item, the figure behind it, and the legend.

import { isGroup } from "../graph/hierarchy";
import type { Item } from "../graph/outline";
import { type Series, seriesOf } from "../graph/series";
import type { Overlay } from "../graph/wire";
import { byDtype, byLabels, byScope, bySource } from "./categories";
import { FAMILY_COLORS } from "./colors";
import { byNumbers, type Coloring } from "./heat";
import type { Tint } from "./scene";
import type { Sheet } from "./sheet";

export type { Coloring };

/** `colorBy` is a kind of category, or the key of a series. */
export function colorItems(sheet: Sheet, colorBy: string, overlay: Overlay | null): Coloring {
  const keyed = (key: string) => seriesOf(sheet.subgraph.folding, overlay).find(({ about }) => about.key === key);
  if (colorBy === "dtype") return byDtype(sheet, keyed("macs") as Series);
  if (colorBy === "scope") return byScope(sheet);
  if (colorBy === "span") return bySource(sheet);
  const series = colorBy === "family" ? undefined : keyed(colorBy);
  if (!series) return byFamily(sheet);
  return series.about.labels ? byLabels(sheet, series) : byNumbers(sheet, series);
}

const closedItems = (sheet: Sheet) => sheet.items.filter((item) => !item.isOpen);

function familyOf({ subgraph: { model, folding }, hierarchy }: Sheet, { members }: Item): string {
  const [first] = members;
  if (!isGroup(first))
    return folding.isJoin(first) ? "" : hierarchy.labelOf.get(first)?.family || model.form(first).family;
  if (first.kind === "fused") return model.form(first.owner).family;
  const { family } = members.length > 1 && first.stack ? model.page.labels[first.stack.label] : first;
  // A layer that is one operator and its projections, as Relay's batch norm is, has that operator's colour.
  const operators = family ? [] : first.nodes.filter((node) => model.isOperator(node));
  return operators.length === 1 ? model.form(operators[0]).family : family;
}

function byFamily(sheet: Sheet): Coloring {
  const tints = new Map<number, Tint>();
  const shared = new Map(Object.entries(FAMILY_COLORS).map(([family, color]) => [family, { color, isSolid: false }]));
  for (const item of closedItems(sheet)) {
    const tint = shared.get(familyOf(sheet, item));
    if (tint) tints.set(item.index, tint);
  }
  return { tints, figures: new Map(), legend: null };
}
