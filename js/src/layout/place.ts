// Gives each item its x. Columns settle in tiers, from the spine outwards, each as near as it can to where its
// links would be straight. A tier never moves an earlier one, and always leaves room for the later ones.

import { type Columns, pushLeft, pushRight } from "./columns";
import type { Flow } from "./flow";
import type { Graph } from "./graph";
import type { Layers } from "./layers";
import { clamp, groupBy, NONE, nones } from "./lists";

/** Columns of boxes further out settle together in this tier. Bare trunks come after it, and so never push a box. */
const LAST_BOX_TIER = 8;

export function place(
  graph: Graph,
  layers: Layers,
  flow: Flow,
  columns: Columns,
  spineX: Float64Array,
  lowerOffset: Float64Array,
): Float64Array {
  const { count, column, shift } = columns;
  const { linkCount, upper, lower, upperOffset } = layers;

  // Link `l` has the ends `2 * l`, above, and `2 * l + 1`.
  const endColumn = nones(2 * linkCount);
  const endShift = new Float64Array(2 * linkCount);
  for (let link = 0; link < linkCount; link++) {
    if (column[upper[link]] === column[lower[link]]) continue;
    endColumn[2 * link] = column[upper[link]];
    endColumn[2 * link + 1] = column[lower[link]];
    endShift[2 * link] = shift[upper[link]] + upperOffset[link];
    endShift[2 * link + 1] = shift[lower[link]] + lowerOffset[link];
  }
  const ends = groupBy(endColumn, count);
  const isLink = (end: number, flags: Uint8Array) => end >> 1 < flags.length && flags[end >> 1] === 1;

  const hasBox = new Uint8Array(count);
  for (let box = graph.firstBox; box < graph.firstExit; box++) hasBox[column[box]] = 1;
  const x = new Float64Array(count);
  const tier = nones(count);
  const outwards: number[] = [];
  flow.spine.forEach((node, i) => {
    if (tier[column[node]] !== NONE) return;
    tier[column[node]] = 0;
    x[column[node]] = spineX[i] - shift[node];
    outwards.push(column[node]);
  });

  // Breadth first. A fan's branches come a tier before their fork's other neighbours.
  const fanEnd = nones(count);
  for (let done = 0, seed = 0; done < count; done++) {
    if (done === outwards.length) {
      while (tier[seed] !== NONE) seed++;
      tier[seed] = 2;
      outwards.push(seed);
    }
    const from = outwards[done];
    for (let i = ends.first[from]; i < ends.first[from + 1]; i++) {
      const end = ends.members[i] ^ 1;
      const to = endColumn[end];
      const next = 2 * Math.ceil(tier[from] / 2) + 2;
      if (tier[to] === NONE) {
        tier[to] = next;
        outwards.push(to);
      }
      if (tier[to] === next && end & 1 && isLink(end, flow.startsBranch)) {
        tier[to] = next - 1;
        fanEnd[to] = end;
      }
    }
  }
  for (let c = 0; c < count; c++)
    if (tier[c]) tier[c] = hasBox[c] ? Math.min(tier[c], LAST_BOX_TIER) : LAST_BOX_TIER + 1;

  const known = new Uint8Array(count);
  const straightAt = (end: number) => x[endColumn[end ^ 1]] + endShift[end ^ 1] - endShift[end];
  const wishes = new Float64Array(2 * linkCount);
  const wish = (c: number) => {
    if (fanEnd[c] !== NONE) return straightAt(fanEnd[c]);
    let size = 0;
    let forks = false;
    for (let i = ends.first[c]; i < ends.first[c + 1]; i++) {
      const end = ends.members[i];
      if (!known[endColumn[end ^ 1]]) continue;
      wishes[size++] = straightAt(end);
      forks ||= !(end & 1) && isLink(end, flow.startsBranch);
    }
    if (size < 2) return size ? wishes[0] : 0;
    if (size > 2) wishes.subarray(0, size).sort();
    return forks ? (wishes[(size - 1) >> 1] + wishes[size >> 1]) / 2 : wishes[size >> 1];
  };

  const least = new Float64Array(count);
  const most = new Float64Array(count);
  for (let now = 0; now <= LAST_BOX_TIER + 1; now++) {
    if (!tier.includes(now)) continue;
    const bound = (lastTier: number) => {
      for (let c = 0; c < count; c++) {
        least[c] = tier[c] <= lastTier ? x[c] : -Infinity;
        most[c] = tier[c] <= lastTier ? x[c] : Infinity;
      }
      pushRight(columns, least);
      pushLeft(columns, most);
    };
    bound(now - 1);
    for (let c = 0; c < count; c++) known[c] = +(tier[c] < now);
    for (let i = 0; now && i < count; i++) {
      const c = outwards[i];
      if (tier[c] < now || (tier[c] > now && hasBox[c])) continue;
      x[c] = clamp(wish(c), least[c], most[c]);
      known[c] = 1;
    }
    // Columns that want the same place share the push, which is what makes a fan symmetric.
    bound(now);
    for (let c = 0; c < count; c++) if (tier[c] === now) x[c] = (least[c] + most[c]) / 2;
  }

  return shift.map((offset, item) => x[column[item]] + offset);
}
