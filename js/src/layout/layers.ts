// What stands in the rows. An item is a node or a trunk: the one vertical line that carries a value past rows,
// however many rows and consumers there are. A link joins two items across the channel between two rows.
// A value's back edges climb a trunk of their own, a riser, which reaches one row beyond them at each end.

import type { Graph } from "./graph";
import { groupBy, type Lists, NONE, nones, sortList } from "./lists";
import type { Ranking } from "./rank";

export interface Layers {
  rowCount: number;
  /** Items are the nodes, the trunks, then from `firstRiser` the risers. */
  itemCount: number;
  firstRiser: number;
  top: Int32Array;
  bottom: Int32Array;

  /** Link `e` is the end of edge `e`. Each later link, one per trunk, feeds that trunk from its value's port. */
  linkCount: number;
  upper: Int32Array;
  lower: Int32Array;
  /** The row above the link. */
  channel: Int32Array;
  value: Int32Array;
  upperOffset: Float64Array;
  portOrder: Float64Array;
  /** Links by item; those from above are in port order. */
  above: Lists;
  below: Lists;
}

export function buildLayers(graph: Graph, { row, rowCount }: Ranking): Layers {
  const { nodeCount, source, target } = graph;
  const edgeCount = source.length;
  const upper = new Int32Array(2 * edgeCount);
  const lower = new Int32Array(2 * edgeCount);
  const channel = new Int32Array(2 * edgeCount);
  const value = new Int32Array(2 * edgeCount);
  const upperOffset = new Float64Array(2 * edgeCount);
  const top = new Int32Array(nodeCount + edgeCount);
  const bottom = new Int32Array(nodeCount + edgeCount);
  top.set(row);
  bottom.set(row);
  lower.set(target);
  value.set(graph.value);
  let itemCount = nodeCount;
  let linkCount = edgeCount;

  const addLinks = (climbing: boolean) => {
    const trunkOf = nones(graph.valueCount);
    for (let edge = 0; edge < edgeCount; edge++) {
      const from = source[edge];
      if (from >= target[edge] !== climbing) continue;
      channel[edge] = row[target[edge]] - 1;
      if (channel[edge] === row[from]) {
        upper[edge] = from;
        upperOffset[edge] = graph.sourceOffset[edge];
        continue;
      }
      let trunk = trunkOf[value[edge]];
      if (trunk === NONE) {
        trunk = trunkOf[value[edge]] = itemCount++;
        top[trunk] = bottom[trunk] = row[from] + 1;
        upper[linkCount] = from;
        lower[linkCount] = trunk;
        channel[linkCount] = row[from];
        value[linkCount] = value[edge];
        upperOffset[linkCount++] = graph.sourceOffset[edge];
      }
      upper[edge] = trunk;
      top[trunk] = Math.min(top[trunk], channel[edge]);
      bottom[trunk] = Math.max(bottom[trunk], channel[edge]);
    }
  };
  addLinks(false);
  const firstRiser = itemCount;
  addLinks(true);

  const portOrder = new Float64Array(linkCount);
  portOrder.set(graph.portOrder);
  const above = groupBy(lower.subarray(0, linkCount), itemCount);
  const byPort = (a: number, b: number) => portOrder[a] - portOrder[b];
  for (let node = 0; node < nodeCount; node++) sortList(above, node, byPort);

  return {
    rowCount,
    itemCount,
    firstRiser,
    top,
    bottom,
    linkCount,
    upper,
    lower,
    channel: channel.subarray(0, linkCount),
    value,
    upperOffset,
    portOrder,
    above,
    below: groupBy(upper.subarray(0, linkCount), itemCount),
  };
}

/** Whether the link leaves its upper item's last row for its lower item's first, so that they could be one line. */
export function joinsEnds({ upper, lower, top, bottom, firstRiser }: Layers, link: number): boolean {
  return upper[link] < firstRiser && lower[link] < firstRiser && bottom[upper[link]] + 1 === top[lower[link]];
}
