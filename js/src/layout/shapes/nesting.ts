// Finds skip connections that nest, as a U-Net's and a feature pyramid's do, and where such a level can turn.

import type { Level } from "../level";
import { NONE } from "../lists";
import type { Leeway } from "./leeway";
import { ancestors, descendants, incomingEdges } from "./lineage";
import { outputOf } from "./sketch";

/** The parts of a U, from the left: the way down, the way up, and what follows, going down again. */
export const [DOWN, UP, TAIL] = [0, 1, 2];

export interface Division {
  /** Per box. */
  parts: number[];
  /** The last box of the main way down. */
  turn: number;
}

/** It leaves the main way at step `from`, by `edge`, and joins it again at step `to`. */
interface Skip {
  from: number;
  to: number;
  edge: number;
}

/** A value with more users than this is no skip, but a mask, a time step or a member of a dense block. */
const MOST_SKIP_USERS = 3;
const LEAST_SHARE_SKIPPED = 1 / 3;
const MOST_TAILS = 3;

/** Each way to divide the boxes among the parts of a U, the one with no tail first. None if skips do not nest. */
export function divisions(level: Level, leeway: Leeway): Division[] {
  const { sourceBox } = level;
  const incoming = incomingEdges(level);
  if (!incoming) return [];
  const sources = incoming.map((edges) => edges.map((edge) => sourceBox[edge]));
  const { way, nest } = findNest(level, leeway, incoming, sources);
  if (!nest.length) return [];
  const [outer, inner] = [nest[0], nest[nest.length - 1]];

  const turn = (inner.from + inner.to) >> 1;
  const isBefore = ancestors(sources, (box) => box === way[turn]);
  const isAfter = descendants(sources, (box) => box === way[turn + 1]);
  const leadsOn = ancestors(sources, (box) => isAfter[box]);
  // What lies on a skip stays by the way down. What only feeds the way up goes with that.
  const isFed = descendants(sources, (box) => isBefore[box]);
  const isUp = descendants(
    sources,
    (box) => isAfter[box] || (leadsOn[box] && (!isFed[box] || sources[box].includes(way[turn]))),
  );

  // A tail starts at a box after the last skip. Or it is all that the last skip does not wait for, as a pyramid's heads.
  const follows = descendants(sources, (box) => box === way[outer.to]);
  const later = [...follows.keys()].filter((box) => follows[box] && box !== way[outer.to]);
  const starts = later.filter((_, at) => at % Math.ceil(later.length / MOST_TAILS) === 0 || at === later.length - 1);
  const isAwaited = ancestors(sources, (box) => box === way[outer.to]);
  const tails = [NONE, ...starts].map((start) => descendants(sources, (box) => box === start));
  tails.push(descendants(sources, (box) => isAfter[box] && !isAwaited[box]));
  return [...new Map(tails.map((tail) => [String(tail), tail])).values()]
    .map((tail) => tail.map((isTail, box) => (isTail ? TAIL : isUp[box] ? UP : DOWN)))
    .filter((parts) =>
      parts.every((part, box) =>
        part === UP ? leeway.isClosed[box] : part === DOWN || sources[box].every((source) => parts[source] !== DOWN),
      ),
    )
    .map((parts) => ({ parts, turn: way[turn] }));
}

/** The main way is the longest one to some box where lines meet: the first to have the most skips of a U. */
function findNest(level: Level, leeway: Leeway, incoming: number[][], sources: number[][]) {
  const [length, previous]: number[][] = [[], []];
  sources.forEach((boxes, box) => {
    previous[box] = boxes.reduce((a, b) => (a === NONE || length[b] > length[a] ? b : a), NONE);
    length[box] = 1 + (length[previous[box]] ?? 0);
  });
  const least = LEAST_SHARE_SKIPPED * Math.max(...length);
  const isWidelyUsed = findWidelyUsed(level);
  let best = { way: [] as number[], nest: [] as Skip[], steps: 0 };
  for (const [end, boxes] of sources.entries()) {
    if (boxes.length < 2 || length[end] < least) continue;
    const way: number[] = [];
    for (let box = end; box !== NONE; box = previous[box]) way.unshift(box);
    const skips = findSkips(level, incoming, way, isWidelyUsed);
    if (!skips.some(({ from, to }) => to - from >= least)) continue;
    const nest = deepestNest(skips);
    const steps = nest[0].to - nest[0].from >= least ? stepsOf(nest, leeway) : 0;
    if (steps > best.steps) best = { way, nest, steps };
  }
  return best;
}

/** Per edge, whether its value has so many users that it cannot be a skip. */
export function findWidelyUsed(level: Level): boolean[] {
  const users = new Map<number, Set<number>>();
  const usersOf = Array.from(level.targetBox, (target, edge) => {
    const value = outputOf(level, edge);
    const boxes = users.get(value) ?? new Set();
    users.set(value, boxes.add(target));
    return boxes;
  });
  return usersOf.map(({ size }) => size > MOST_SKIP_USERS);
}

function findSkips(level: Level, incoming: number[][], way: number[], isWidelyUsed: boolean[]): Skip[] {
  const stepOf = new Map(way.map((box, step) => [box, step]));
  /** Per box off the way, where the latest branch that reaches it has left. */
  const branches = new Map<number, Omit<Skip, "to">>();
  const skips: Skip[] = [];
  incoming.forEach((edges, box) => {
    for (const edge of edges) {
      const from = stepOf.get(level.sourceBox[edge]);
      const branch = from === undefined ? branches.get(level.sourceBox[edge]) : { from, edge };
      if (!branch || isWidelyUsed[edge]) continue;
      const to = stepOf.get(box);
      if (to !== undefined) to > branch.from + 1 && skips.push({ ...branch, to });
      else if (branch.from > (branches.get(box)?.from ?? NONE)) branches.set(box, branch);
    }
  });
  return skips;
}

/** The most skips that each lie strictly within the one before. */
function deepestNest(skips: Skip[]): Skip[] {
  const nests: Skip[][] = [];
  // Shortest first, so of two nests that are as deep, the later is wider.
  const deepest = (choices: Skip[][]) => choices.reduce((a, b) => (b.length >= a.length ? b : a), []);
  for (const skip of skips.toSorted((a, b) => a.to - a.from - (b.to - b.from)))
    nests.push([skip, ...deepest(nests.filter(([{ from, to }]) => from > skip.from && to < skip.to))]);
  return deepest(nests);
}

/** How many steps its U has; 0 for none. A gate in a residual block nests too, but not deeply, and at one resolution. */
function stepsOf(nest: Skip[], { resolution }: Leeway): number {
  const known = nest.flatMap(({ edge }) => resolution[edge] ?? []);
  const seen = new Set(["1"]);
  const changes = known.filter(({ rank, sizes }) => {
    const isNew = rank === known[0].rank && !sizes.some((size) => seen.has(size));
    for (const size of sizes) seen.add(size);
    return isNew;
  }).length;
  const steps = nest.length >= 5 ? nest.length : changes + nest.length - known.length;
  return changes >= 2 || steps >= 3 ? steps : 0;
}
