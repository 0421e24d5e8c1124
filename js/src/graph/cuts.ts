// The order in which `opscope.split` counts operators: depth-first post-order from the outputs, operands from
// left to right and then the outer values that regions use. Its twin is analysis/split/sequence.py.

import { range } from "./collections";
import type { Model } from "./model";
import type { WireGraph } from "./wire";

interface Walk {
  order: number[];
  hasCycle: boolean;
}

const walks = new WeakMap<Model, Walk>();

/** A diff's drawing also holds what was removed, which the model that is cut does not. */
function ownNodes(model: Model, graph: WireGraph): number[] {
  const isThere = (node: number) => model.graph(node) === graph && model.page.marks[node]?.status !== "removed";
  return range(graph.first, graph.end).filter(isThere);
}

function sources(model: Model, node: number): number[] {
  const isThere = (_: number, slot: number) => model.page.edgeMarks[model.firstOperand[node] + slot] !== "removed";
  const operands = model
    .operands(node)
    .filter(isThere)
    .flatMap((value) => model.producer[value] ?? []);
  const inner = model
    .regions(node)
    .flatMap((region) => ownNodes(model, region).flatMap((each) => sources(model, each)));
  // A recursive closure uses its own result.
  return operands.concat(inner.filter((other) => other !== node));
}

function walk(model: Model): Walk {
  if (walks.has(model)) return walks.get(model) as Walk;
  const nodes = ownNodes(model, model.function(model.page.main));
  const outputs = nodes.filter((node) => model.form(node).kind === "output");
  const used = new Set(outputs.length ? [] : nodes.flatMap((node) => sources(model, node)));
  const [unvisited, unfinished] = [new Set(nodes), new Set<number>()];
  const found: Walk = { order: [], hasCycle: false };
  const pending = [(outputs.length ? outputs : nodes.filter((node) => !used.has(node))).reverse()];
  const path: number[] = [];
  while (pending.length) {
    const next = pending[pending.length - 1].pop();
    if (next === undefined) {
      pending.pop();
      for (const finished of path.splice(-1)) {
        unfinished.delete(finished);
        found.order.push(finished);
      }
    } else if (unvisited.delete(next)) {
      unfinished.add(next);
      path.push(next);
      pending.push(sources(model, next).reverse());
    } else found.hasCycle ||= unfinished.has(next);
  }
  walks.set(model, found);
  return found;
}

export const cutOrder = (model: Model) => walk(model).order;

/** The config for a cut after `node`, or null where none can be made. */
export function cutAfter(model: Model, node: number): string | null {
  if (!model.page.mayCut || walk(model).hasCycle) return null;
  const operators = cutOrder(model).filter((other) => ["op", "call", "control"].includes(model.form(other).kind));
  if (!operators.slice(0, -1).includes(node)) return null;
  const { op } = model.form(node);
  const index = operators.filter((other) => model.form(other).op === op).indexOf(node);
  return `[{"operator_name": ${JSON.stringify(op)}, "operator_index": ${index}}]`;
}
