// Writes each edge's path: from its port, along its trunk if it has one, to its target's port.

import type { Graph } from "./graph";
import type { Layers } from "./layers";
import type { Net } from "./nets";
import type { Rows } from "./rows";
import { EPSILON, TRACK_GAP } from "./spacing";

/** `fromX` and `toX` are the links' ends, `sideX` where an edge enters a junction, and `left` the x that becomes 0. */
export function route(
  graph: Graph,
  { upper, top }: Layers,
  netOf: (Net | undefined)[],
  fromX: Float64Array,
  toX: Float64Array,
  sideX: Float64Array,
  { rowY, trackY }: Rows,
  left: number,
) {
  const { source, target, nodeCount } = graph;
  const edgeCount = source.length;
  const firstPoint = new Int32Array(edgeCount + 1);
  const points: number[] = [];
  let x = 0;
  const stepTo = (to: number, net: Net) => {
    if (Math.abs(to - x) <= EPSILON) return;
    const y = trackY[net.channel] + net.track * TRACK_GAP;
    points.push(x - left, y, to - left, y);
    x = to;
  };
  const follow = (link: number) => {
    const net = netOf[link];
    if (net?.rest) stepTo(net.rest.from, net);
    if (net) stepTo(toX[link], net.rest ?? net);
  };

  for (let edge = 0; edge < edgeCount; edge++) {
    const firstLink = upper[edge] < nodeCount ? edge : upper[edge] - nodeCount + edgeCount;
    x = fromX[firstLink];
    points.push(x - left, rowY[top[source[edge]]] + graph.height[source[edge]]);
    if (firstLink !== edge) follow(firstLink);
    follow(edge);
    const [y, middle] = [rowY[top[target[edge]]], graph.height[target[edge]] / 2];
    if (Number.isNaN(sideX[edge])) points.push(x - left, y);
    else points.push(x - left, y + middle, sideX[edge] - left, y + middle);
    firstPoint[edge + 1] = points.length / 2;
  }
  return { firstPoint, points: new Float64Array(points) };
}
