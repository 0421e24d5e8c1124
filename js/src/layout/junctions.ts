// A junction is a small round box. One line enters it from above, and the others from its sides where they can.

import type { Graph } from "./graph";
import type { Layers } from "./layers";
import { groupBy, listOf, sizeOf } from "./lists";
import { EPSILON, LEAD_IN, LINE_GAP, TRACK_GAP } from "./spacing";

/** The work is quadratic in the lines above a row. */
const MOST_LINKS = 64;

/**
 * Returns, per edge, the x of the side that it enters, or NaN. Such an edge comes straight down beside
 * the junction, so its `toX` becomes its `fromX`.
 */
export function enterSides(graph: Graph, layers: Layers, x: Float64Array, fromX: Float64Array, toX: Float64Array) {
  const sideX = new Float64Array(graph.source.length).fill(Number.NaN);
  if (!graph.isJunction.includes(1)) return sideX;
  const { rowCount, top, value } = layers;
  const channels = groupBy(layers.channel, rowCount);
  const rows = groupBy(top.subarray(0, layers.itemCount), rowCount);

  for (let box = graph.firstBox; box < graph.firstExit; box++) {
    const row = top[box];
    if (!graph.isJunction[box] || sizeOf(channels, row - 1) > MOST_LINKS) continue;
    const inputs = listOf(layers.above, box);
    const [left, right] = [x[box], x[box] + graph.width[box]];
    const enter = (link: number, side: number) => {
      const [from, to] = [Math.min(side, fromX[link] - LINE_GAP), Math.max(side, fromX[link] + LINE_GAP)];
      const isInTheWay = (item: number) =>
        item !== box &&
        item < graph.nodeCount &&
        x[item] < to &&
        x[item] + graph.width[item] + graph.marginRight[item] > from;
      const isTooNear = (other: number) =>
        Number.isNaN(sideX[other] ?? Number.NaN)
          ? value[other] !== value[link] && Math.abs(toX[other] - fromX[link]) < TRACK_GAP
          : Math.min(sideX[other], toX[other]) < to && Math.max(sideX[other], toX[other]) > from;
      if (listOf(rows, row).some(isInTheWay) || listOf(channels, row - 1).some(isTooNear)) return;
      sideX[link] = side;
      toX[link] = fromX[link];
    };
    if (inputs.length < 2) continue;
    const [first, last] = [inputs[0], inputs[inputs.length - 1]];
    const isForward = (link: number) => graph.source[link] < box;
    if (isForward(first) && fromX[first] < left - LEAD_IN + EPSILON) enter(first, left);
    if (isForward(last) && fromX[last] > right + LEAD_IN - EPSILON) enter(last, right);
    const above = inputs.filter((link) => Number.isNaN(sideX[link]));
    if (above.length === 1) toX[above[0]] = (left + right) / 2;
  }
  return sideX;
}
