// The order in which `opscope.split` counts operators: depth-first post-order from the outputs, operands from
// left to right and then the outer values that regions use. Its twin is analysis/split/sequence.py.

import { range } from "./collections";
import type { Model } from "./model";
import type { WireGraph } from "./wire";

const orders = new WeakMap<Model, number[]>();

function ownNodes(model: Model, graph: WireGraph): number[] {
  return range(graph.first, graph.end).filter((node) => model.graph(node) === graph);
}

function sources(model: Model, node: number): number[] {
  const operands = model.operands(node).flatMap((value) => model.producer[value] ?? []);
  return operands.concat(
    model.regions(node).flatMap((region) => ownNodes(model, region).flatMap((inner) => sources(model, inner))),
  );
}

export function cutOrder(model: Model): number[] {
  if (orders.has(model)) return orders.get(model) as number[];
  const main = model.function(model.page.main);
  const nodes = ownNodes(model, main);
  const outputs = model.terminals(main, "output");
  const isSink = (node: number) => model.outputs(node).every((value) => !model.consumers(value).length);
  const unvisited = new Set(nodes);
  const order: number[] = [];
  const path = [{ node: -1, pending: (outputs.length ? outputs : nodes.filter(isSink)).reverse() }];
  while (path.length) {
    const next = path[path.length - 1].pending.pop();
    if (next === undefined) order.push(path.pop()?.node as number);
    else if (unvisited.delete(next)) path.push({ node: next, pending: sources(model, next).reverse() });
  }
  order.pop();
  orders.set(model, order);
  return order;
}

/** The config for a cut after `node`, or null where none can be made. */
export function cutAfter(model: Model, node: number): string | null {
  const operators = cutOrder(model).filter((other) => ["op", "call", "control"].includes(model.form(other).kind));
  if (!operators.slice(0, -1).includes(node)) return null;
  const { op } = model.form(node);
  const index = operators.filter((other) => model.form(other).op === op).indexOf(node);
  return `[{"operator_name": ${JSON.stringify(op)}, "operator_index": ${index}}]`;
}
