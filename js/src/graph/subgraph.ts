// The nodes of one function that are drawn, the links between them, and where each hidden node belongs.

import { range, reach } from "./collections";
import { type Folding, Plumbing, Role } from "./folding";
import type { Model } from "./model";
import { type Direction, traceStep } from "./tracing";
import { type Trimmed, trim } from "./trimming";
import type { WireGraph } from "./wire";

export interface Link {
  from: number;
  value: number;
  /** The position in the page's `operands`, or -1 from a region's output to its owner. */
  operand: number;
}

export interface Filter {
  /** Nodes whose chips are open, or null for all of them. */
  revealed: number[] | null;
  /** Whether plumbing is left out. */
  simplify: boolean;
  near: { nodes: number[]; steps: number } | null;
  /** What the author has hidden, and the only nodes to show if there are any. */
  hidden: number[];
  crop: number[];
}

export class Subgraph {
  readonly model: Model;
  readonly nodes: number[];
  readonly trimmed: Trimmed<Link>;
  readonly drawn: Uint8Array;
  /** Per drawn node, what arrives at it, in operand order. */
  private readonly links: Link[][];
  /** Per node, the drawn node that it is counted with: itself, or a consumer. -1 if there is none. */
  readonly holder: Int32Array;
  readonly isSimplified: boolean;
  /** Per passing node with no box, the value of a drawn node that comes through it. */
  private readonly origins = new Map<number, number>();
  /** One number per node, to use in place of a Map. Whoever sets any puts them back to -1. */
  readonly scratch: Int32Array;

  constructor(
    readonly folding: Folding,
    readonly graph: WireGraph,
    filter: Filter,
  ) {
    this.model = folding.model;
    this.drawn = new Uint8Array(this.model.size);
    this.holder = new Int32Array(this.model.size).fill(-1);
    this.scratch = this.holder.slice();
    const all = range(graph.first, graph.end);
    this.isSimplified = filter.simplify && filter.revealed !== null;
    for (const node of all) {
      const role = folding.role[node];
      if (role === Role.Drawn ? !this.isLeftOut(node) : role === Role.Folded && !filter.revealed) this.drawn[node] = 1;
    }
    for (const node of folding.revealedBy(this.within(filter.revealed ?? []))) this.drawn[node] = 1;
    this.findOrigins(all);
    this.findHolders(all);
    if (filter.near) this.keepNear(this.within(filter.near.nodes), filter.near.steps);
    this.nodes = all.filter((node) => this.drawn[node]);
    this.links = new Array(all.length);
    for (const node of this.nodes) this.links[node - graph.first] = this.findLinks(node);
    this.trimmed = trim(this, this.within(filter.hidden), this.within(filter.crop));
    for (const [node, links] of this.trimmed.links) this.links[node - graph.first] = links;
    this.nodes = this.nodes.filter((node) => this.drawn[node]);
  }

  linksInto(node: number): Link[] {
    return this.links[node - this.graph.first];
  }

  within(nodes: number[]): number[] {
    return nodes.filter((node) => node >= this.graph.first && node < this.graph.end);
  }

  /** Whether a node is plumbing that this picture does without, even as a chip. */
  isLeftOut(node: number): boolean {
    return this.isSimplified && this.folding.plumbing[node] !== Plumbing.None && !this.drawn[node];
  }

  /** The value of a drawn node that `value` is, once plumbing is looked through. */
  origin(value: number): number {
    return this.origins.get(this.model.producer[value]) ?? value;
  }

  private findOrigins(all: number[]): void {
    const { model, folding } = this;
    for (const node of all) {
      if (this.drawn[node] || folding.plumbing[node] !== Plumbing.Passing) continue;
      const sources = model.operands(node).map((operand) => folding.source(operand));
      const source = sources.find((value) => folding.role[model.producer[value]] === Role.Drawn) as number;
      this.origins.set(node, this.origin(source));
    }
  }

  private findLinks(node: number): Link[] {
    const { model, drawn } = this;
    const links: Link[] = [];
    for (let operand = model.firstOperand[node]; operand < model.firstOperand[node + 1]; operand++) {
      const value = this.folding.source(model.page.operands[operand]);
      const origin = this.origin(value);
      if (value < 0 || !drawn[model.producer[origin]]) continue;
      // The line shows the shape that arrives, and is the origin's own where that is the same.
      // A dynamically quantized tensor and its scale are one line, which is the origin's too.
      const isOnlyResult = origin !== value && model.outputs(model.producer[value]).length === 1;
      const isChanged = isOnlyResult && model.typeIndex(origin) !== model.typeIndex(value);
      links.push({ from: model.producer[origin], value: isChanged ? value : origin, operand });
    }
    if (!model.hasRegions(node)) return links;
    for (const from of model.regions(node).flatMap((region) => model.terminals(region, "output"))) {
      if (drawn[from]) links.push({ from, value: model.operands(from)[0], operand: -1 });
    }
    return links;
  }

  /** A hidden node goes with the consumer nearest to its own group, and of those the first. */
  private findHolders(all: number[]): void {
    const { model, folding, drawn, holder } = this;
    const closeness = (node: number, other: number) => model.sharedDepth(node, other);
    for (let node = this.graph.end - 1; node >= this.graph.first; node--) {
      if (drawn[node]) holder[node] = node;
      if (holder[node] < 0 || folding.role[node] === Role.Boundary) continue;
      const origin = model.producer[this.origins.get(node) ?? -1];
      if (origin !== undefined && closeness(node, origin) > closeness(node, holder[node])) holder[node] = origin;
      for (const hidden of folding.predecessors(node)) {
        if (drawn[hidden]) continue;
        const rival = holder[hidden];
        if (rival < 0 || closeness(hidden, holder[node]) >= closeness(hidden, rival)) holder[hidden] = holder[node];
      }
    }
    // What nothing uses, such as an assertion, goes with its first operand; a fused call, with its result.
    for (const node of all) {
      if (holder[node] >= 0) continue;
      const [result] = model.outputs(node);
      const isBridged = folding.role[node] === Role.Boundary && result !== undefined;
      const near = isBridged ? model.producer[folding.source(result)] : folding.predecessors(node)[0];
      if (near !== undefined) holder[node] = holder[near];
    }
  }

  private neighbours(node: number, direction: Direction): number[] {
    const onward = (other: number) => (this.origins.has(other) ? traceStep(this.folding, other, direction) : []);
    return [...reach(traceStep(this.folding, node, direction), onward)];
  }

  private keepNear(seeds: number[], steps: number): void {
    const { drawn, holder } = this;
    const kept = new Set(seeds.map((node) => holder[node]).filter((node) => node >= 0));
    if (!kept.size) return;
    for (const direction of ["predecessors", "successors"] as const) {
      const seen = new Set(seeds.map((node) => holder[node]).filter((node) => node >= 0));
      let frontier = [...seen];
      for (let step = 0; step < steps; step++) {
        frontier = [...new Set(frontier.flatMap((node) => this.neighbours(node, direction)))];
        frontier = frontier.filter((node) => drawn[node] && !seen.has(node));
        for (const node of frontier) seen.add(node);
      }
      for (const node of seen) kept.add(node);
    }
    for (let node = this.graph.first; node < this.graph.end; node++) {
      if (!kept.has(node)) drawn[node] = 0;
      if (!kept.has(holder[node])) holder[node] = -1;
    }
  }
}
