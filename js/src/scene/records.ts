// What a box says of its operator's constants, and the whole record of the full detail.

import { Role } from "../graph/folding";
import { shapeText, shorten, typeText } from "../graph/format";
import type { Subgraph } from "../graph/subgraph";

export const LONGEST_ROW = 52;
const MOST_ROWS = 8;
const LONGEST_LITERAL = 26;
const PRODUCTS = ["linear", "convolution", "embedding"];
/** Wider integers are sizes and indices. */
const WEIGHT_DTYPE = /float|int[248]$/;

export interface Constants {
  /** The shape of the matrix or kernel that a product applies; else empty. */
  weight: string;
  /** Like `B 64` or `axis = 1`: other weights, then literals. */
  others: string[];
}

export function constantsOf({ model, folding, drawn }: Subgraph, node: number): Constants {
  const { family, slotRoles, inputNames } = model.form(node);
  const tensors: string[] = [];
  const literals: string[] = [];
  let weight = "";
  model.operands(node).forEach((operand, slot) => {
    const value = folding.source(operand);
    const producer = model.producer[value];
    if (value < 0 || drawn[producer] || folding.role[producer] === Role.Drawn) return;
    const { literal, params, flow, role: ownRole } = model.form(producer);
    const { shape, dtype } = model.type(value);
    const role = slotRoles[slot] || ownRole || inputNames[slot];
    const isFolded = folding.role[producer] === Role.Folded;
    const isSized = shape?.split("×").every((size) => Number(size) > 0);
    if (literal === "[]") return;
    if (literal && !params) literals.push(shorten(role ? `${role} = ${literal}` : literal, LONGEST_LITERAL));
    else if (isFolded && !(WEIGHT_DTYPE.test(dtype) && isSized)) return;
    else if (!weight && (params || flow === "weight" || isFolded) && shape?.includes("×") && PRODUCTS.includes(family))
      weight = shapeText(model, value);
    else tensors.push(`${shorten(role || "const", 12)} ${shapeText(model, value)}`.trim());
  });
  return { weight, others: [...tensors, ...literals] };
}

export function recordOf({ model, folding }: Subgraph, node: number): string[] {
  const { inputNames, outputNames, uniform, attrs } = model.form(node);
  const operands = model.operands(node).flatMap((value, slot) => {
    if (value < 0) return [];
    const { literal, params } = model.form(model.producer[folding.source(value)]);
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
