// Takes what the author hid, or cropped away, out of a subgraph.

import { gather } from "./collections";
import type { Model } from "./model";

interface Drawn<Link> {
  model: Model;
  nodes: number[];
  drawn: Uint8Array;
  holder: Int32Array;
  linksInto(node: number): Link[];
}

export interface Trimmed<Link> {
  /** What now arrives at the nodes for which that has changed. */
  links: Map<number, Link[]>;
  /** Nodes that count towards the groups round them, and never towards the operator that holds them. */
  absent: Set<number>;
  /** Outside a crop, the nodes that stay to show what enters and leaves. */
  stubs: Set<number>;
  /** By number on the wire, the groups that hold a crop and more. */
  outer: Set<number>;
}

/** Changes `drawn` and `holder`. */
export function trim<Link extends { from: number; value: number }>(
  graph: Drawn<Link>,
  hidden: number[],
  crop: number[],
): Trimmed<Link> {
  const trimmed: Trimmed<Link> = { links: new Map(), absent: new Set(), stubs: new Set(), outer: new Set() };
  const { model, drawn, holder } = graph;
  const linksInto = (node: number) => trimmed.links.get(node) ?? graph.linksInto(node);
  const gone = new Set(hidden.filter((node) => drawn[node]));
  if (gone.size) {
    for (const node of graph.nodes) {
      if (!linksInto(node).some(({ from }) => gone.has(from))) continue;
      const through = gather(linksInto(node), (link) => (gone.has(link.from) ? linksInto(link.from) : [link]));
      const distinct = new Map(through.filter(({ from }) => !gone.has(from)).map((link) => [link.value, link]));
      trimmed.links.set(node, [...distinct.values()]);
    }
    for (const node of gone) drawn[node] = 0;
    const firstIn = new Map<number, number>();
    for (const node of graph.nodes.toReversed())
      if (drawn[node]) for (const group of model.groupsAround(node)) firstIn.set(group, node);
    holder.forEach((was, node) => {
      if (!gone.has(was)) return;
      trimmed.absent.add(node);
      holder[node] = firstIn.get(model.groupsAround(node).findLast((group) => firstIn.has(group)) as number) ?? -1;
    });
  }

  const kept = new Set(crop.filter((node) => drawn[node]));
  if (!kept.size) return trimmed;
  const sources = new Set(gather(kept, (node) => linksInto(node).map(({ from }) => from)));
  const hasLeft = new Set<number>();
  for (const node of graph.nodes) {
    if (!drawn[node] || kept.has(node)) continue;
    const leaving = linksInto(node).filter(({ from }) => kept.has(from) && !hasLeft.has(from));
    for (const { from } of leaving) hasLeft.add(from);
    trimmed.links.set(node, leaving);
    if (leaving.length || sources.has(node)) trimmed.stubs.add(node);
    else drawn[node] = 0;
  }
  holder.forEach((was, node) => {
    if (!kept.has(was) && !trimmed.stubs.has(node)) holder[node] = -1;
  });
  const outside = new Set(
    gather(graph.nodes, (node) => (kept.has(node) || gone.has(node) ? [] : model.groupsAround(node))),
  );
  for (const node of kept)
    for (const group of model.groupsAround(node)) if (outside.has(group)) trimmed.outer.add(group);
  return trimmed;
}
