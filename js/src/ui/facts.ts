// The rows that the tooltip and the details panel have in common.

import { range } from "../graph/collections";
import { rowText } from "../graph/figures";
import { type Folding, Role } from "../graph/folding";
import { spanPlace, tally } from "../graph/format";
import type { Model } from "../graph/model";
import { type Series, seriesOf, type Total } from "../graph/series";
import type { Form, Overlay, Row } from "../graph/wire";
import { heldBy } from "../scene/queries";
import type { Scene } from "../scene/scene";

/** A row for each series that has a reading for these nodes. The panel gives every digit. */
export function seriesRows(folding: Folding, nodes: number[], overlay: Overlay | null, isExact = false): Row[] {
  return listedRows(folding, overlay, (series) => series.read(nodes), isExact);
}

export function valueRows(folding: Folding, value: number): Row[] {
  const names = folding.model.type(value).names ?? [];
  return [...names, ...listedRows(folding, null, (series) => series.readValue(value), false)];
}

function listedRows(folding: Folding, overlay: Overlay | null, read: (series: Series) => Total, isExact: boolean) {
  return seriesOf(folding, overlay)
    .filter(({ about }) => about.isListed)
    .map((series): Row => [series.about.label, rowText(series.about, read(series), isExact)])
    .filter(([, text]) => text);
}

/** What is counted with a node: all that its box holds, or where it has none, its constants and regions. */
export function countedWith(scene: Scene, folding: Folding, node: number): number[] {
  const box = scene.boxOf[node];
  if (scene.boxes[box]?.node === node) return heldBy(scene, box);
  const constants = folding.predecessors(node).filter((other) => folding.role[other] === Role.Inline);
  const regions = folding.model.regions(node).flatMap(({ first, end }) => range(first, end));
  return [...new Set([node, ...constants, ...regions])];
}

export function contentRows(folding: Folding, nodes: number[]): Row[] {
  const { model } = folding;
  const operators = nodes.filter((node) => model.isOperator(node));
  const folded = operators.filter((node) => folding.role[node] === Role.Folded).length;
  const shown = operators.filter((node) => folding.role[node] !== Role.Folded);
  if (!operators.length) return [["nodes", String(nodes.length)]];
  return [
    ["operators", operators.length + (folded ? `, ${folded} of them folded` : "")],
    ["mostly", tally(model, shown.length ? shown : operators, 5)],
  ];
}

export function changeRows(model: Model, node: number): Row[] {
  const mark = model.page.marks[node];
  if (!mark) return [];
  const rows = mark.changes.map(
    ([what, before, after]): Row =>
      before || after ? [what, before ? `${before} → ${after}` : after] : [mark.status, what],
  );
  return rows.length ? rows : [["change", mark.status]];
}

/** The uniform attributes, without those that repeat the framework's own, as `Axis 1` repeats `axis 1`. */
export function uniformRows({ uniform, attrs }: Form): Row[] {
  return uniform.filter(([name, text]) => !attrs.some((row) => row[0] === name.toLowerCase() && row[1] === text));
}

/** A node's name, unless it only repeats its operator. */
export function ownName(model: Model, node: number): string {
  return model.name(node) === model.form(node).op ? "" : model.name(node);
}

export function sourceText(model: Model, node: number): string {
  const span = model.span(node);
  return span ? spanPlace(span) + (span[3] ? " (inherited)" : "") : "";
}

/** A value's dtype and shape as two cells, or its type as one. */
export function typeCells(model: Model, value: number): [string, string] {
  const { dtype, shape, text } = model.type(value);
  return shape === null ? [dtype, dtype ? "?" : text || "?"] : [dtype, shape || "scalar"];
}
