// Counts and costs summed over nodes. What cannot be counted is said, never taken for zero.

import { range } from "./collections";
import { abbreviate } from "./format";
import type { Model } from "./model";
import type { Terms } from "./wire";

export class Sum {
  private readonly terms = new Map<string, number>();
  uncounted = 0;

  add(terms: Terms | null): void {
    if (!terms) this.uncounted++;
    else for (const [factor, symbols] of terms) this.terms.set(symbols, (this.terms.get(symbols) ?? 0) + factor);
  }

  include(other: Sum): void {
    this.add(Array.from(other.terms, ([symbols, factor]) => [factor, symbols]));
    this.uncounted += other.uncounted;
  }

  /** With every symbolic dimension taken as 1. */
  get value(): number {
    return [...this.terms.values()].reduce((sum, factor) => sum + factor, 0);
  }

  get isSymbolic(): boolean {
    return [...this.terms.keys()].some(Boolean);
  }

  /** Like `45.1M × seq + 8.2K × seq × seq`, or empty for a known zero. */
  text(format: (value: number) => string, mostTerms: number): string {
    const terms = [...this.terms].filter(([, factor]) => factor).sort((a, b) => b[1] - a[1]);
    const shown = terms.slice(0, mostTerms).map(([symbols, factor]) => {
      const size = (factor < 0 ? "−" : "") + format(Math.abs(factor));
      return symbols ? `${size} × ${abbreviate(symbols)}` : size;
    });
    if (terms.length > mostTerms) shown.push("…");
    if (this.uncounted) shown.push("?");
    return shown.join(" + ");
  }
}

const DEEPEST_CALL = 100;
const macsByFunction = new WeakMap<object, Sum | null>();

/** Multiply-accumulates, with each call counting its callee. Recursion cannot be counted. */
export function sumMacs(model: Model, nodes: Iterable<number>, depth = 0): Sum {
  const sum = new Sum();
  for (const node of nodes) {
    const { kind, callee, macs } = model.form(node);
    sum.add(macs);
    const graph = macs && kind === "call" && callee !== null ? model.functions.get(callee) : undefined;
    if (!graph) continue;
    if (!macsByFunction.has(graph) && depth < DEEPEST_CALL) {
      macsByFunction.set(graph, null);
      macsByFunction.set(graph, sumMacs(model, range(graph.first, graph.end), depth + 1));
    }
    const inner = macsByFunction.get(graph);
    if (inner) sum.include(inner);
    else sum.add(null);
  }
  return sum;
}

/** The bytes of the operators' results. */
export function sumBytes(model: Model, nodes: Iterable<number>): Sum {
  const sum = new Sum();
  for (const node of nodes) if (model.isOperator(node)) sum.add(model.form(node).bytes);
  return sum;
}

export function sumParams(model: Model, nodes: Iterable<number>): number {
  let sum = 0;
  for (const node of nodes) sum += model.form(node).params;
  return sum;
}
