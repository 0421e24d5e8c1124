// The rows that the tooltip and the details panel have in common.

import { sumBytes, sumMacs, sumParams } from "../graph/figures";
import { type Folding, Role } from "../graph/folding";
import { counted, shortBytes, shortCount, spanPlace, tally } from "../graph/format";
import type { Model } from "../graph/model";
import type { Overlay } from "../graph/state";
import type { Form, Row } from "../graph/wire";

export function costRows(model: Model, nodes: number[], overlay: Overlay | null): Row[] {
  const params = sumParams(model, nodes);
  const macs = sumMacs(model, nodes);
  const work = macs.text(shortCount, 3);
  // Such as a box of a call graph, which has no operands to count.
  const isBareCall = work === "?" && nodes.length === 1 && model.form(nodes[0]).kind === "call";
  const rows: Row[] = [
    ["params", params ? shortCount(params) : ""],
    ["MACs", isBareCall ? "" : work.replace(/\?$/, `${counted(macs.uncounted, "op")} not counted`)],
    ["memory", sumBytes(model, nodes).text(shortBytes, 2).replace(/^\?$/, "")],
  ];
  if (overlay) {
    const ids = new Set(nodes.map((node) => model.id(node)));
    const values = overlay.entries.filter(([id]) => ids.has(id)).map(([, value]) => value);
    const total = values.reduce((sum: number, value) => sum + (typeof value === "number" ? value : Number.NaN), 0);
    if (values.length)
      rows.push([overlay.title, Number.isNaN(total) ? [...new Set(values)].join(", ") : String(+total.toPrecision(6))]);
  }
  return rows.filter(([, text]) => text);
}

/** A node with the weights and literals that are written inside its box. */
export function withConstants(folding: Folding, node: number): number[] {
  return [node, ...new Set(folding.predecessors(node).filter((other) => folding.role[other] === Role.Inline))];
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
