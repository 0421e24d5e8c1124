// A colour for each closed item, the figure behind it, and the legend.

import { isGroup } from "../graph/hierarchy";
import { nodeOfItem } from "../graph/outline";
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
