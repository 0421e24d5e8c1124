// Where links arrive, for boxes that leave it to the layout. Ports are first spread about a box's centre,
// and once the boxes are placed they slide to wherever that makes a line straight.

import type { Graph } from "./graph";
import type { Layers } from "./layers";
import { clamp, NONE, sizeOf, sortList } from "./lists";
import { CORNER_GAP, EPSILON, PORT_GAP, SMALL_JOG, TIGHT_PORT_GAP } from "./spacing";

/** Ports may come this close to keep a straight line on its box's centre. */
const CENTRING_PORT_GAP = 7;
/** The share of a box's width, about its centre, in which a lone input may arrive. */
const MIDDLE = 0.5;

function hasFreePorts({ targetOffset }: Graph, { above }: Layers, box: number): boolean {
  return sizeOf(above, box) > 0 && Number.isNaN(targetOffset[above.members[above.first[box]]]);
}

function cornerGap(width: number, count: number): number {
  return Math.min(CORNER_GAP, width / (count > 1 ? 4 : 2));
}

/** Returns each link's offset in its lower item, and sorts `layers.above` from left to right. */
export function spreadPorts(graph: Graph, layers: Layers, position: Int32Array, straight: Int32Array): Float64Array {
  const { above, upper, upperOffset, portOrder } = layers;
  const offset = new Float64Array(layers.linkCount);
  offset.set(graph.targetOffset);
  const leftToRight = (a: number, b: number) =>
    portOrder[a] - portOrder[b] || position[upper[a]] - position[upper[b]] || upperOffset[a] - upperOffset[b];
  for (let box = graph.firstBox; box < graph.firstExit; box++) {
    if (!hasFreePorts(graph, layers, box)) continue;
    sortList(above, box, leftToRight);
    const first = above.first[box];
    const last = sizeOf(above, box) - 1;
    const width = graph.width[box];
    const corner = cornerGap(width, last + 1);
    const room = width - 2 * corner;
    const centred = straight[box] === NONE ? last / 2 : above.members.indexOf(straight[box], first) - first;
    let gap = last ? Math.min(PORT_GAP, room / 2 / Math.max(centred, last - centred)) : 0;
    if (graph.isJunction[box] && last <= 2) {
      // The straight line keeps the centre, as the others will mostly move to the sides.
      gap = Math.min(CENTRING_PORT_GAP, width / 2 / Math.max(1, centred, last - centred));
      for (let i = 0; i <= last; i++) offset[above.members[first + i]] = width / 2 + (i - centred) * gap;
      continue;
    }
    if (last && gap < CENTRING_PORT_GAP) gap = Math.min(TIGHT_PORT_GAP, room / last);
    const start = clamp(width / 2 - centred * gap, corner, width - corner - last * gap);
    for (let i = 0; i <= last; i++) offset[above.members[first + i]] = start + i * gap;
  }
  return offset;
}

/** Keeps the ports' order, and every line that is straight already. */
export function slidePorts(graph: Graph, layers: Layers, x: Float64Array, offset: Float64Array): void {
  const { upper, upperOffset } = layers;
  const { first, members } = layers.above;
  for (let box = graph.firstBox; box < graph.firstExit; box++) {
    if (!hasFreePorts(graph, layers, box) || graph.isJunction[box]) continue;
    const width = graph.width[box];
    const start = first[box];
    const end = first[box + 1];
    const corner = cornerGap(width, end - start);
    const gap = end - start > 1 ? Math.min(TIGHT_PORT_GAP, offset[members[start + 1]] - offset[members[start]]) : 0;
    const wanted = (i: number) => x[upper[members[i]]] + upperOffset[members[i]] - x[box];

    // The ports between `settled` and `fixed`, which stay, may give way.
    for (let i = start, settled = start - 1, fixed = settled; i < end; i++) {
      if (fixed < i)
        for (fixed = i; fixed < end && Math.abs(wanted(fixed) - offset[members[fixed]]) > EPSILON; ) fixed++;
      if (fixed === i) {
        settled = i;
        continue;
      }
      const to = wanted(i);
      const least = (settled < start ? corner - gap : offset[members[settled]]) + (i - settled) * gap;
      const most = (fixed === end ? width - corner + gap : offset[members[fixed]]) - (fixed - i) * gap;
      const jog = Math.abs(to - offset[members[i]]);
      if (to < least || to > most) continue;
      if (end - start === 1 && jog > Math.max(2 * SMALL_JOG, (MIDDLE * width) / 2)) continue;
      offset[members[i]] = to;
      for (let j = i - 1; j > settled; j--) offset[members[j]] = Math.min(offset[members[j]], to - (i - j) * gap);
      for (let j = i + 1; j < fixed && offset[members[j]] < to + (j - i) * gap; j++) {
        offset[members[j]] = to + (j - i) * gap;
      }
      settled = i;
    }
  }
}
