// The tensors of a run, and which of them speak for a box. The encoder is src/opscope/pages/tensors.

import { getOrCreate } from "./collections";
import { type Folding, Role } from "./folding";
import type { Model } from "./model";
import type { WirePlane, WireTensor } from "./tensor-wire";

const FIRST_CODE = 40;
const LEVELS = 50;
const MOST_WEIGHTS = 2;

/** What a box shows under these colours. pages/tensors/exhibits.py has the same. */
export const PART_BY_SERIES: Record<string, string> = {
  gradient: "gradient",
  error: "difference",
  added_error: "difference",
};

export type Cell = number | "masked" | "fault";

/** Where a cell lies between its plane's `low` and `high`, from 0 to 1. */
export function cellOf(plane: WirePlane, at: number): Cell {
  const code = plane.cells[at];
  return code === "m" ? "masked" : code === "n" ? "fault" : (code.charCodeAt(0) - FIRST_CODE) / LEVELS;
}

export const isAttention = (tensor: WireTensor) => tensor.picture?.kind === "heads";

const indexes = new WeakMap<Model, Map<number, WireTensor[]>>();

/** A value's own tensor, then its attention, gradient or difference. */
export function tensorsOfValue(model: Model, value: number): WireTensor[] {
  if (!model.page.tensors) return [];
  if (!indexes.has(model)) {
    const byValue = new Map<number, WireTensor[]>();
    for (const tensor of model.page.tensors.list) getOrCreate(byValue, tensor.value, () => []).push(tensor);
    indexes.set(model, byValue);
  }
  return indexes.get(model)?.get(value) ?? [];
}

/** What these nodes give, their attention if they have just one, and their weights if those are few. */
export function tensorsOfNodes(folding: Folding, nodes: number[]): WireTensor[] {
  const { model } = folding;
  if (!model.page.tensors) return [];
  const of = (values: number[]) => values.flatMap((value) => tensorsOfValue(model, value));
  const isWeight = (value: number) => value >= 0 && model.form(model.producer[value]).params > 0;
  const operators = nodes.filter((node) => model.form(node).kind !== "constant").sort((a, b) => a - b);
  const weights = [...new Set(operators.flatMap((node) => model.operands(node).filter(isWeight)))];
  const results = of(operators.length > 1 ? outputOf(folding, operators) : model.results(operators[0] ?? nodes[0]));
  const attentions = of(operators.flatMap((node) => model.outputs(node))).filter(isAttention);
  const used = weights.length <= MOST_WEIGHTS || operators.length === 1 ? of(weights) : [];
  return [...new Set([...(attentions.length === 1 ? attentions : []), ...results, ...used])];
}

/** The last value that was seen to leave them with data. */
function outputOf({ model, role }: Folding, nodes: number[]): number[] {
  const members = new Set(nodes);
  const seen = nodes
    .filter((node) => role[node] !== Role.Folded)
    .flatMap((node) => model.outputs(node))
    .filter((value) => tensorsOfValue(model, value).length);
  const leaving = seen.filter((value) => model.consumers(value).some((user) => !members.has(user)));
  const real = leaving.filter((value) => model.type(value).dtype.includes("float"));
  return (real.length ? real : leaving.length ? leaving : seen).slice(-1);
}
