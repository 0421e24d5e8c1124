// Which nodes get a box. What the inputs' data does not reach is folded into its consumers.

import { gather, range, reach } from "./collections";
import type { Model } from "./model";
import type { WireGraph } from "./wire";

export enum Role {
  Drawn,
  /** A weight or literal: a line inside its consumer. */
  Inline,
  /** Shape arithmetic, a check, or an operator on weights alone: a chip on its consumer. */
  Folded,
  /** The call, inputs and outputs of a fused function, which lines pass straight through. */
  Boundary,
}

export class Folding {
  readonly role: Uint8Array;
  /** Per value, the value it stands for once fused functions are looked through. */
  private readonly alias: Int32Array;

  constructor(readonly model: Model) {
    this.role = new Uint8Array(model.size);
    this.alias = model.producer.map((_, value) => value);
    this.bridgeFusedFunctions();
    for (const graph of model.functions.values()) this.foldFunction(graph);
  }

  source(value: number): number {
    return value < 0 ? value : this.alias[value];
  }

  /** The nodes that `node` depends on directly; for a branch or loop, its regions' outputs too. */
  predecessors(node: number): number[] {
    const { model } = this;
    const found = [];
    for (let at = model.firstOperand[node]; at < model.firstOperand[node + 1]; at++) {
      const value = model.page.operands[at];
      if (value >= 0) found.push(model.producer[this.alias[value]]);
    }
    if (!model.hasRegions(node) || this.role[node] === Role.Boundary) return found;
    return found.concat(model.regions(node).flatMap((region) => model.terminals(region, "output")));
  }

  successors(node: number): number[] {
    const { model } = this;
    const { owner } = model.graph(node);
    if (owner >= 0 && model.form(node).kind === "output") return [owner];
    return model.outputs(node).flatMap((value) => this.users(value));
  }

  /** The nodes that use `value`, looking through fused functions. */
  users(value: number): number[] {
    const { model } = this;
    const found = new Set<number>();
    const values = new Set([value]);
    for (const current of values) {
      for (const user of model.consumers(current)) {
        if (this.role[user] !== Role.Boundary) found.add(user);
        else for (const other of this.bridged(user)) if (this.alias[other] === this.alias[value]) values.add(other);
      }
    }
    return [...found];
  }

  /** The folded operators that feed `nodes`, up to about `limit` of them. */
  foldedBehind(nodes: number[], limit = Infinity): number[] {
    const folded = (node: number) => this.predecessors(node).filter((other) => this.role[other] === Role.Folded);
    return [...reach(gather(nodes, folded), folded, limit)];
  }

  /** What to draw so that the chips of `nodes` are open, and each that is itself folded is seen in place. */
  revealedBy(nodes: number[]): number[] {
    const isFolded = (node: number) => this.role[node] === Role.Folded;
    const ahead = reach(nodes.filter(isFolded), (node) => this.successors(node).filter(isFolded));
    return [...ahead, ...this.foldedBehind(nodes)];
  }

  private bridged(boundary: number): number[] {
    const { model } = this;
    if (!model.hasRegions(boundary)) return model.outputs(model.graph(boundary).owner);
    return model.terminals(model.regions(boundary)[0], "input").map((input) => model.firstValue[input]);
  }

  private bridgeFusedFunctions(): void {
    const { model, alias, role } = this;
    for (const region of model.page.graphs) {
      const call = region.owner;
      if (call < 0 || model.form(call).kind !== "call" || model.regions(call).length > 1) continue;
      const [inputs, outputs] = [model.terminals(region, "input"), model.terminals(region, "output")];
      const [operands, results] = [model.operands(call), model.outputs(call)];
      const isEmpty = region.end - region.first === inputs.length + outputs.length;
      if (isEmpty || inputs.length !== operands.length || outputs.length !== results.length) continue;
      if (operands.some((value) => value < 0 || model.producer[value] >= region.first)) continue;
      for (const node of [call, ...inputs, ...outputs]) role[node] = Role.Boundary;
      for (const [slot, input] of inputs.entries()) alias[model.firstValue[input]] = operands[slot];
      for (const [slot, output] of outputs.entries()) alias[results[slot]] = model.operands(output)[0];
    }
    // An alias always points to an earlier value.
    for (let value = 0; value < alias.length; value++) alias[value] = alias[alias[value]];
  }

  private foldFunction(graph: WireGraph): void {
    const { model, role } = this;
    const { marks } = model.page;
    const hasData = model.terminals(graph, "input").some((input) => model.form(input).flow !== "weight");
    const all = range(graph.first, graph.end);
    const nodes = all.filter((node) => role[node] !== Role.Boundary);
    // What is marked counts as data, so that its line leads on to the rest. A fused call is seen by its result.
    const markedResults = new Set(
      all
        .filter((node) => marks[node] && model.hasRegions(node))
        .flatMap((call) => model.outputs(call).map((value) => model.producer[this.source(value)])),
    );
    for (const node of nodes) {
      const { kind, flow } = model.form(node);
      if (kind === "constant" || flow === "weight") {
        if (!marks[node] || this.isToldByUsers(node)) role[node] = Role.Inline;
      } else if (hasData && !marks[node] && !markedResults.has(node) && !this.carriesData(node))
        role[node] = Role.Folded;
    }
    for (const node of nodes) {
      if (model.form(node).kind === "output") for (const other of this.predecessors(node)) role[other] = Role.Drawn;
    }
    // A function of constants alone would otherwise be a blank page.
    if (nodes.every((node) => role[node] !== Role.Drawn)) for (const node of nodes) role[node] = Role.Drawn;
  }

  /** A constant that came or went with all its users needs no mark of its own. */
  private isToldByUsers(node: number): boolean {
    const { marks } = this.model.page;
    const users = this.successors(node);
    return users.length > 0 && users.every((user) => marks[user]?.status === marks[node].status);
  }

  private carriesData(node: number): boolean {
    const { model } = this;
    const { kind, flow, lends } = model.form(node);
    if (flow === "source" || model.hasRegions(node)) return true;
    if (kind === "input" || kind === "output" || kind === "function" || kind === "ref") return true;
    if (flow === "shape") return false;
    const first = model.firstOperand[node];
    for (let at = first; at < model.firstOperand[node + 1]; at++) {
      const value = this.source(model.page.operands[at]);
      if (value >= 0 && this.role[model.producer[value]] === Role.Drawn && !lends.includes(at - first)) return true;
    }
    return false;
  }
}
