// Which hops of a grid cross, and what that costs.

import { type Grid, KINDS } from "./grid";

/** The cost of two trunks crossing, which no saving outweighs. */
const FORBIDDEN = 2 ** 24;
/** By the kinds of the two hops. The spine is best left clear, and a trunk that crosses it even bends it. */
export const CROSSING_COST = Float64Array.of(1, 1.125, 1, 1.125, 1, 2.25, 1, 2.25, FORBIDDEN);

/** A crossing of two lines of one box looks worse than others, by this factor. */
export const AT_PORTS = 1.5;
/** Makes a port order less than one place. */
const PORT_SHARE = 2 ** -24;

/** Quadratic in the width of a row, so for small levels only. */
export function crossingCost({ rows, row, place, down: { first, far, farPort, nearPort, kind } }: Grid): number {
  const weight = (a: number, b: number) => CROSSING_COST[kind[a] * KINDS + kind[b]];
  let cost = 0;
  rows.members.forEach((right, at) => {
    for (let i = rows.first[row[right]]; i < at; i++) {
      for (let a = first[rows.members[i]]; a < first[rows.members[i] + 1]; a++) {
        for (let b = first[right]; b < first[right + 1]; b++) {
          if (place[far[a]] > place[far[b]]) cost += weight(a, b);
          else if (far[a] === far[b] && farPort[a] > farPort[b]) cost += AT_PORTS * weight(a, b);
        }
      }
    }
    // Lines from two ports of one box may cross as well.
    for (let a = first[right]; a < first[right + 1]; a++) {
      for (let b = first[right]; b < first[right + 1]; b++) {
        if (nearPort[a] < nearPort[b] && place[far[a]] > place[far[b]]) cost += AT_PORTS * weight(a, b);
      }
    }
  });
  return cost;
}

/** 1 on each item with a hop that crosses another. Linear. */
export function findTangled({
  firstCell,
  item,
  rows: { members },
  place,
  down: { first, far, farPort },
}: Grid): Uint8Array {
  const tangled = new Uint8Array(firstCell.length);
  // Places ascend from row to row, so one pass each way serves all rows.
  for (let way = 1; way >= -1; way -= 2) {
    let furthest = -Infinity;
    for (let at = way > 0 ? 0 : members.length - 1; at >= 0 && at < members.length; at += way) {
      const cell = members[at];
      const before = furthest;
      for (let hop = first[cell]; hop < first[cell + 1]; hop++) {
        const end = way * (place[far[hop]] + farPort[hop] * PORT_SHARE);
        if (end < before) tangled[item[cell]] = tangled[item[far[hop]]] = 1;
        if (end > furthest) furthest = end;
      }
    }
  }
  return tangled;
}
