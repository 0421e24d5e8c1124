// Finds skip connections that nest, as a U-Net's and a feature pyramid's do, and where such a level can turn.

import type { Level } from "../level";
import { NONE } from "../lists";
import type { Leeway } from "./leeway";
import { ancestors, descendants, incomingEdges } from "./lineage";
import { outputOf } from "./sketch";

/** The parts of a U, from the left: the way down, the way up, and what follows, going down again. */
export const [DOWN, UP, TAIL] = [0, 1, 2];

/** It leaves the main way at step `from`, by `edge`, and joins it again at step `to`. */
interface Skip {
  from: number;
  to: number;
  edge: number;
}

/** A value with more users than this is no skip, but a mask, a time step or a member of a dense block. */
const MOST_SKIP_USERS = 3;
const LEAST_SHARE_SKIPPED = 0.4;
const MOST_TAILS = 3;

/** Each way to divide the boxes among the parts of a U, the one with no tail first. None if skips do not nest. */
export function divisions(level: Level, leeway: Leeway): number[][] {
  const { sourceBox } = level;
  const incoming = incomingEdges(level);
  if (!incoming) return [];
  const sources = incoming.map((edges) => edges.map((edge) => sourceBox[edge]));
  const way = longestWay(sources);
  const nest = deepestNest(findSkips(level, incoming, way));
  if (!nest.length || !isU(nest, leeway)) return [];
  const [outer, inner] = [nest[0], nest[nest.length - 1]];
  if (outer.to - outer.from < LEAST_SHARE_SKIPPED * way.length) return [];

  const turn = (inner.from + inner.to) >> 1;
  const isBefore = ancestors(sources, (box) => box === way[turn]);
  const isAfter = descendants(sources, (box) => box === way[turn + 1]);
  const leadsOn = ancestors(sources, (box) => isAfter[box]);
  const isUp = descendants(sources, (box) => leadsOn[box] && !isBefore[box]);
  const divided = (tailStart: number) =>
    descendants(sources, (box) => box === tailStart).map((isTail, box) => (isTail ? TAIL : isUp[box] ? UP : DOWN));

  const rest = way.slice(outer.to + 1, -1);
  const starts = rest.filter((_, at) => at % Math.ceil(rest.length / MOST_TAILS) === 0);
  return [NONE, ...starts, ...way.slice(outer.to + 1).slice(-1)]
    .map(divided)
    .filter((parts) =>
      parts.every((part, box) =>
        part === UP ? leeway.isClosed[box] : part === DOWN || sources[box].every((source) => parts[source] !== DOWN),
      ),
    );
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

function longestWay(sources: number[][]): number[] {
  const [length, previous]: number[][] = [[], []];
  const longest = (boxes: number[]) => boxes.reduce((a, b) => (a === NONE || length[b] > length[a] ? b : a), NONE);
  sources.forEach((boxes, box) => {
    previous[box] = longest(boxes);
    length[box] = 1 + (length[previous[box]] ?? 0);
  });
  const way: number[] = [];
  for (let box = longest([...sources.keys()]); box !== NONE; box = previous[box]) way.push(box);
  return way.reverse();
}

function findSkips(level: Level, incoming: number[][], way: number[]): Skip[] {
  const stepOf = new Map(way.map((box, step) => [box, step]));
  const isWidelyUsed = findWidelyUsed(level);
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

/** A gate inside a residual block nests too, but not deeply, and all at one resolution. */
function isU(nest: Skip[], { resolution }: Leeway): boolean {
  const known = nest.flatMap(({ edge }) => resolution[edge] ?? []);
  const sizes = new Set(known.filter(({ rank, size }) => rank === known[0].rank && size !== "1").map((r) => r.size));
  return sizes.size >= 2 || sizes.size + nest.length - known.length >= 3 || nest.length >= 5;
}
