// Puts the spine on one vertical axis, across its fans too, so that a stack of blocks does not drift sideways.

import type { Flow } from "./flow";
import type { Graph } from "./graph";
import type { Layers } from "./layers";
import { NONE } from "./lists";
import { SMALL_JOG } from "./spacing";

/** How far boxes whose way out is not below their way in may take the spine, beyond what the worst of them does. */
const MOST_DRIFT = 40;

/**
 * Returns the x that each node of the spine wants. If the spine would drift, it returns to the axis
 * after each box that leaves it, and those links are taken out of `straight`.
 */
export function layOutSpine(
  graph: Graph,
  layers: Layers,
  { spine, mainEdge, fanEnd }: Flow,
  straight: Int32Array,
  lowerOffset: Float64Array,
): Float64Array {
  const wayIn = new Float64Array(spine.length);
  const drift = new Float64Array(spine.length);
  let total = 0;
  let worstTotal = 0;
  let worst = 0;
  for (let i = 0; i < spine.length; i++) {
    const node = spine[i];
    const edge = mainEdge[node];
    const centre = graph.width[node] / 2;
    const wayOut = edge === NONE || fanEnd[node] !== NONE ? centre : graph.sourceOffset[edge];
    if (!i) wayIn[i] = wayOut;
    else if (fanEnd[spine[i - 1]] !== NONE) wayIn[i] = straight[node] === NONE ? centre : lowerOffset[straight[node]];
    else wayIn[i] = lowerOffset[mainEdge[spine[i - 1]]];
    if (edge === NONE) break;
    // A frame that is left by its middle is centred on the axis, and its way in makes the step.
    if (i && Math.abs(wayOut - centre) <= SMALL_JOG && Math.abs(wayOut - wayIn[i]) > SMALL_JOG) {
      wayIn[i] = wayOut;
      straight[node] = NONE;
    }
    // Below a fork, the axis goes on from the port if one value feeds all the branches.
    drift[i] = (fanEnd[node] !== NONE && hasOneValue(graph, node) ? graph.sourceOffset[edge] : wayOut) - wayIn[i];
    total += drift[i];
    worstTotal = Math.max(worstTotal, Math.abs(total));
    worst = Math.max(worst, Math.abs(drift[i]));
  }

  const returns = worstTotal > 1.5 * worst + MOST_DRIFT;
  let axis = 0;
  return wayIn.map((offset, i) => {
    const x = axis - offset;
    if (!returns) axis += drift[i];
    else if (Math.abs(drift[i]) > 0.5 && fanEnd[spine[i]] === NONE) straight[layers.lower[mainEdge[spine[i]]]] = NONE;
    return x;
  });
}

function hasOneValue({ outgoing: { first, members }, value }: Graph, node: number): boolean {
  for (let i = first[node] + 1; i < first[node + 1]; i++) if (value[members[i]] !== value[members[i - 1]]) return false;
  return true;
}
