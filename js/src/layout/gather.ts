// Edges that end at one port are a bundle. Only the one from the highest row is laid out. Each of the others
// runs sideways to it, on a lane just below its own row, and goes on with it.

import { buildGraph, type Graph } from "./graph";
import { FRAME, type Level, type LevelLayout } from "./level";
import { nones } from "./lists";
import type { Rows } from "./rows";
import { EPSILON, TRACK_GAP } from "./spacing";

export class Gathering {
  /** The graph with only the leading edge of each port. */
  readonly leading: Graph;
  /** Per channel, how many of its first tracks are lanes. */
  readonly lanes: Int32Array;
  /** Per edge, the edge of `leading` that it is, or joins. */
  private readonly leadOf: Int32Array;
  /** Per edge that starts elsewhere than its lead, its lane. */
  private readonly laneOf = new Map<number, number>();

  constructor(
    level: Level,
    private readonly graph: Graph,
    private readonly row: Int32Array,
    rowCount: number,
  ) {
    const { targetBox, targetPort, firstInput, inputOffset } = level;
    const portOf = targetBox.map(
      (box, edge) => targetPort[edge] + (box === FRAME ? inputOffset.length : firstInput[box]),
    );
    const rowOf = (edge: number) => row[graph.source[edge]];
    // Those of its own row join the lead just below its port, so it is best one with no other users.
    const uses = new Int32Array(graph.valueCount);
    for (const value of graph.value) uses[value]++;
    const precedence = (edge: number) => 2 * rowOf(edge) + Number(uses[graph.value[edge]] > 1);
    const leads = nones(inputOffset.length + (level.frame?.exits ?? 0));
    portOf.forEach((port, edge) => {
      if (leads[port] < 0 || precedence(edge) < precedence(leads[port])) leads[port] = edge;
    });
    const kept = portOf.map((_, edge) => edge).filter((edge) => leads[portOf[edge]] === edge);
    const numbers = new Int32Array(portOf.length);
    for (let at = 0; at < kept.length; at++) numbers[kept[at]] = at;
    this.leadOf = portOf.map((port) => numbers[leads[port]]);
    this.leading = kept.length === portOf.length ? graph : buildGraph(withEdges(level, kept));

    this.lanes = new Int32Array(rowCount);
    const joined = new Set<number>();
    const taken = new Map<number, number>();
    portOf.forEach((port, edge) => {
      if (graph.value[edge] === graph.value[leads[port]]) return;
      const key = port * rowCount + rowOf(edge);
      joined.add(this.leadOf[edge]);
      if (!taken.has(key)) taken.set(key, this.lanes[rowOf(edge)]++);
      this.laneOf.set(edge, taken.get(key) as number);
    });
    // A bundle has a trunk of its own, or its members would seem to reach the other users of its first value.
    for (const edge of joined) this.leading.value[edge] = this.leading.valueCount++;
  }

  /** The paths of all edges, from those of the leading ones. `x` is per node, as in the layout. */
  paths(leading: Paths, x: Float64Array, { rowY, trackY }: Rows): Paths {
    if (this.leadOf.length + 1 === leading.firstPoint.length) return leading;
    const { source, sourceOffset, height } = this.graph;
    const firstPoint = new Int32Array(this.leadOf.length + 1);
    const points: number[] = [];
    this.leadOf.forEach((lead, edge) => {
      let at = 2 * leading.firstPoint[lead];
      const lane = this.laneOf.get(edge);
      if (lane !== undefined) {
        const [node, row] = [source[edge], this.row[source[edge]]];
        const [from, y] = [x[node] + sourceOffset[edge], trackY[row] + lane * TRACK_GAP];
        while (leading.points[at + 1] < y) at += 2;
        const to = leading.points[at];
        if (Math.abs(to - from) < EPSILON) points.push(to, rowY[row] + height[node]);
        else points.push(from, rowY[row] + height[node], from, y, to, y);
      }
      for (; at < 2 * leading.firstPoint[lead + 1]; at++) points.push(leading.points[at]);
      firstPoint[edge + 1] = points.length / 2;
    });
    return { firstPoint, points: new Float64Array(points) };
  }
}

type Paths = Pick<LevelLayout, "firstPoint" | "points">;

function withEdges(level: Level, edges: Int32Array): Level {
  const of = (perEdge: Int32Array) => edges.map((edge) => perEdge[edge]);
  return {
    ...level,
    sourceBox: of(level.sourceBox),
    sourcePort: of(level.sourcePort),
    targetBox: of(level.targetBox),
    targetPort: of(level.targetPort),
    isBroadcast: Uint8Array.from(edges, (edge) => level.isBroadcast?.[edge] ?? 0),
  };
}
