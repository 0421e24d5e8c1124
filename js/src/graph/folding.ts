// Which nodes get a box, as Python has told (structure/flow.py and plumbing.py), and how to walk past the rest.

import { gather, reach } from "./collections";
import type { Model } from "./model";

export enum Role {
  Drawn,
  /** A weight or literal: a line inside its consumer. */
  Inline,
  /** Shape arithmetic, a check, or an operator on weights alone: a chip on its consumer. */
  Folded,
  /** The call, inputs and outputs of a fused function, which lines pass straight through. */
  Boundary,
}

/** What a simplified figure leaves out beside that. */
export enum Plumbing {
  None,
  /** It hands a value on, and a line is drawn through it. */
  Passing,
  /** Its result reaches only assertions. */
  Checking,
  /** A folded operator that only unpacks a weight, and is worth no chip. */
  Stored,
}

export class Folding {
  readonly role: Role[];
  readonly plumbing: Plumbing[];
  /** Per value, the value it stands for once fused functions are looked through. */
  private readonly alias: Int32Array;
  private readonly joins: Set<number>;

  constructor(readonly model: Model) {
    this.role = model.page.roles;
    this.plumbing = model.page.plumbing;
    this.joins = new Set(model.page.joins);
    this.alias = model.producer.map((_, value) => value);
    this.bridgeFusedFunctions();
  }

  /** Whether a node adds two streams of data, as a residual addition does. */
  isJoin(node: number): boolean {
    return this.joins.has(node);
  }

  /** Whether a node may be without a box until it is revealed. */
  isHideable(node: number): boolean {
    return this.role[node] === Role.Folded || this.plumbing[node] !== Plumbing.None;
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

  /** What to draw so that all that `nodes` hide is seen, and each that is itself hidden is seen in place. */
  revealedBy(nodes: number[]): number[] {
    const hideable = (others: number[]) => others.filter((node) => this.isHideable(node));
    const before = (node: number) => hideable(this.predecessors(node));
    const checks = gather(nodes, (node) => this.successors(node)).filter(
      (node) => this.plumbing[node] === Plumbing.Checking,
    );
    const ahead = [...reach([...hideable(nodes), ...checks], (node) => hideable(this.successors(node)))];
    return [...ahead, ...reach(gather(nodes, before), before)];
  }

  private bridged(boundary: number): number[] {
    const { model } = this;
    if (!model.hasRegions(boundary)) return model.outputs(model.graph(boundary).owner);
    const inputs = model.regions(boundary).flatMap((region) => model.terminals(region, "input"));
    return inputs.map((input) => model.firstValue[input]);
  }

  private bridgeFusedFunctions(): void {
    const { model, alias } = this;
    for (const region of model.page.graphs) {
      const call = region.owner;
      if (call < 0 || this.role[call] !== Role.Boundary) continue;
      const [operands, results] = [model.operands(call), model.outputs(call)];
      // The ports of a loop over layers stand for its last operands and results. Its test gives none of them.
      const [inputs, outputs] = [model.terminals(region, "input"), model.terminals(region, "output")];
      for (const [slot, input] of inputs.entries())
        alias[model.firstValue[input]] = operands[slot + operands.length - inputs.length];
      for (const [slot, output] of region === model.regions(call).at(-1) ? outputs.entries() : [])
        alias[results[slot + results.length - outputs.length]] = model.operands(output)[0];
    }
    // An alias always points to an earlier value.
    for (let value = 0; value < alias.length; value++) alias[value] = alias[alias[value]];
  }
}
