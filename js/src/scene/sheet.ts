// An outline, with the nodes that each of its items stands for.

import { type Hierarchy, isGroup } from "../graph/hierarchy";
import { type Item, nodesOfItem } from "../graph/outline";
import type { Subgraph } from "../graph/subgraph";
import { DRAWN } from "./scene";

export class Sheet {
  readonly subgraph: Subgraph;
  /** Per node, the item that it is drawn in or counted with, or -1. */
  readonly itemOf: Int32Array;
  readonly sharedDepth: Int32Array;
  /** Per closed item, all the nodes that it stands for, those that its callouts draw included. */
  readonly held: number[][];

  constructor(
    readonly hierarchy: Hierarchy,
    readonly items: Item[],
  ) {
    const { subgraph } = hierarchy;
    this.subgraph = subgraph;
    const { model, graph, holder } = subgraph;
    this.itemOf = new Int32Array(model.size).fill(-1);
    this.sharedDepth = new Int32Array(model.size).fill(DRAWN);
    this.held = items.map(() => []);
    for (const item of items) if (!item.isOpen) for (const node of nodesOfItem(item)) this.itemOf[node] = item.index;
    for (let node = graph.first; node < graph.end; node++) {
      if (holder[node] < 0) continue;
      const own = items[this.itemOf[holder[node]]];
      // What the author hid still counts in the groups that it is part of, and in no other box.
      if (subgraph.trimmed.absent.has(node) && model.sharedDepth(node, holder[node]) < scopeDepthOf(own)) {
        const anchors = [];
        for (let item = own.panel.anchor; item; item = item.panel.anchor) anchors.push(item);
        for (const item of anchors)
          if (model.sharedDepth(node, holder[node]) >= scopeDepthOf(item)) this.held[item.index].push(node);
        continue;
      }
      this.itemOf[node] = own.index;
      for (let item: Item | null = items[this.itemOf[node]]; item; item = item.panel.anchor)
        this.held[item.index].push(node);
      if (holder[node] === node) continue;
      this.sharedDepth[node] = model.sharedDepth(node, holder[node]);
    }
    // A fused call is its group, and not the operator inside that gives its result.
    for (const item of items) {
      const owner = ownerOf(item);
      if (owner >= 0 && !subgraph.drawn[owner]) [this.itemOf[owner], this.sharedDepth[owner]] = [item.index, DRAWN];
    }
  }

  /** The nodes of a closed item, less the folded ones that only pass through from another scope. */
  own(item: Item): number[] {
    const depth = scopeDepthOf(item);
    return this.held[item.index].filter((node) => this.sharedDepth[node] >= depth);
  }
}

export function ownerOf({ members }: Item): number {
  return members.length === 1 && isGroup(members[0]) ? members[0].owner : -1;
}

export function scopeDepthOf({ members: [first] }: Item): number {
  return isGroup(first) ? first.depth : DRAWN;
}
