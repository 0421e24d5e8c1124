// A page of the wire format, indexed. Nodes, values, graphs and scopes are all numbers.

import { getOrCreate } from "./collections";
import type { Form, ValueType, WireGraph, WirePage, WireSpan } from "./wire";

export class Model {
  readonly size: number;
  readonly functions = new Map<string, WireGraph>();
  /** Node `n` has the operand slots `firstOperand[n]` up to `firstOperand[n + 1]`, and likewise its values. */
  readonly firstOperand: Int32Array;
  readonly firstValue: Int32Array;
  readonly producer: Int32Array;
  readonly groupDepth: number[] = [];
  readonly scopePath: string[] = [];
  private readonly regionsByOwner = new Map<number, number[]>();
  private nodeById?: Map<string, number>;
  private consumersByValue?: number[][];

  constructor(readonly page: WirePage) {
    this.size = page.ids.length;
    this.firstOperand = new Int32Array(this.size + 1);
    this.firstValue = new Int32Array(this.size + 1);
    this.producer = new Int32Array(page.valueNames.length);
    for (let node = 0; node < this.size; node++) {
      const form = this.form(node);
      this.firstOperand[node + 1] = this.firstOperand[node] + form.inputNames.length;
      this.firstValue[node + 1] = this.firstValue[node] + form.outputTypes.length;
      this.producer.fill(node, this.firstValue[node], this.firstValue[node + 1]);
    }
    page.graphs.forEach((graph, index) => {
      if (graph.owner < 0) this.functions.set(graph.name, graph);
      else getOrCreate(this.regionsByOwner, graph.owner, () => []).push(index);
    });
    for (const { parent } of page.groups) this.groupDepth.push(parent === undefined ? 0 : this.groupDepth[parent] + 1);
    for (const { parent, name } of page.scopes) {
      this.scopePath.push(parent > 0 ? `${this.scopePath[parent]}.${name}` : name);
    }
  }

  /** The function of that name, else the main one. */
  function(name: string): WireGraph {
    return this.functions.get(name) ?? (this.functions.get(this.page.main) as WireGraph);
  }

  functionOf(node: number): WireGraph {
    return this.graph(this.outermostOwner(node));
  }

  /** The node itself, or the node of its function whose region holds it. */
  outermostOwner(node: number): number {
    let outer = node;
    while (this.graph(outer).owner >= 0) outer = this.graph(outer).owner;
    return outer;
  }

  graph(node: number): WireGraph {
    return this.page.graphs[this.page.graphOf[node]];
  }

  regions(node: number): WireGraph[] {
    return this.regionsByOwner.get(node)?.map((index) => this.page.graphs[index]) ?? [];
  }

  hasRegions(node: number): boolean {
    return this.regionsByOwner.has(node);
  }

  /** A region's own input or output nodes, in order. */
  terminals(graph: WireGraph, kind: "input" | "output"): number[] {
    const found = [];
    for (let node = graph.first; node < graph.end; node++) {
      if (this.form(node).kind === kind && this.graph(node) === graph) found.push(node);
    }
    return found;
  }

  form(node: number): Form {
    return this.page.forms[this.page.formOf[node]];
  }

  isOperator(node: number): boolean {
    const { kind } = this.form(node);
    return kind === "op" || kind === "control" || kind === "ref" || (kind === "call" && !this.hasRegions(node));
  }

  id(node: number): string {
    return this.page.ids[node];
  }

  name(node: number): string {
    const name = this.page.names[node];
    return name === 0 ? this.id(node) : name;
  }

  span(node: number): WireSpan | undefined {
    return this.page.spans[this.page.spanOf[node]];
  }

  /** The nodes with these ids; unknown ids are left out. */
  nodesOf(ids: readonly string[]): number[] {
    if (!ids.length) return [];
    this.nodeById ??= new Map(this.page.ids.map((id, node) => [id, node]));
    return ids.map((id) => this.nodeById?.get(id) ?? -1).filter((node) => node >= 0);
  }

  operands(node: number): number[] {
    return this.page.operands.slice(this.firstOperand[node], this.firstOperand[node + 1]);
  }

  outputs(node: number): number[] {
    return this.form(node).outputTypes.map((_, index) => this.firstValue[node] + index);
  }

  /** The values that say what a node gives: its outputs, or an output node's operand. */
  results(node: number): number[] {
    return this.form(node).kind === "output" ? this.operands(node) : this.outputs(node);
  }

  consumers(value: number): number[] {
    if (!this.consumersByValue) {
      this.consumersByValue = Array.from(this.producer, () => []);
      for (let node = 0; node < this.size; node++) {
        for (const operand of this.operands(node)) {
          const users = this.consumersByValue[operand];
          if (users && users.at(-1) !== node) users.push(node);
        }
      }
    }
    return this.consumersByValue[value];
  }

  typeIndex(value: number): number {
    const node = this.producer[value];
    return this.form(node).outputTypes[value - this.firstValue[node]];
  }

  type(value: number): ValueType {
    return this.page.types[this.typeIndex(value)];
  }

  valueName(value: number): string {
    const name = this.page.valueNames[value];
    return name === 0 ? this.id(this.producer[value]) : name;
  }

  /** The names along a scope, outermost first. */
  scopeParts(scope: number): string[] {
    const parts = [];
    for (let at = scope; at > 0; at = this.page.scopes[at].parent) parts.push(this.page.scopes[at].name);
    return parts.reverse();
  }

  /** The groups around a node, by their numbers on the wire, from its function's root inwards. */
  groupsAround(node: number): number[] {
    const found = [];
    for (let at: number | undefined = this.page.groupOf[node]; at !== undefined; at = this.page.groups[at].parent)
      found.push(at);
    return found.reverse();
  }

  /** How many groups two nodes of one function are both in. */
  sharedDepth(first: number, second: number): number {
    const { groups, groupOf } = this.page;
    let [a, b] = [groupOf[first], groupOf[second]];
    // A parent comes before its children.
    while (a !== b) {
      if (a > b) a = groups[a].parent ?? b;
      else b = groups[b].parent ?? a;
    }
    return this.groupDepth[a];
  }
}
