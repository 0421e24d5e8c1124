// Sets two frames side by side, as papers draw an encoder and its decoder. Both flow down. What the first gives
// the second climbs between them, and enters the second through its side where it can.

import { FRAME, type Level, type LevelLayout } from "../level";
import { BOX_LINE_GAP, TRACK_GAP } from "../spacing";
import { Arm, type ArmPlan, type End } from "./arm";
import type { Leeway } from "./leeway";
import { ancestors, descendants, incomingEdges } from "./lineage";
import { crossGutter, laneEnd, type Rung, startsOf } from "./rungs";
import { Extent, finish, outputOf, type Spot } from "./sketch";

const [LEFT, RIGHT] = [0, 1];
/** A frame that uses a line only this far down has a stream of its own, and does not just follow the line's source. */
const LEAST_DEPTH = 0.25;
const MOST_CROSSING = 6;

interface Towers {
  first: number;
  second: number;
  /** The edge by which the first's result enters the second. */
  bridge: number;
  /** Per box. */
  sides: number[];
}

/** Null if the level has no such frames. */
export function towers(level: Level, leeway: Leeway): LevelLayout | null {
  const found = findTowers(level, leeway);
  if (!found) return null;
  const { first, second, bridge, sides } = found;
  const { sourceBox, sourcePort, targetBox } = level;
  const crossing = [...sourceBox.keys()].filter(
    (edge) => sides[sourceBox[edge]] === LEFT && sides[targetBox[edge]] === RIGHT,
  );
  if (crossing.length > MOST_CROSSING) return null;

  const sideY = leeway.inlets[bridge]?.sideY ?? null;
  let division = divide(level, sides, sideY === null ? null : bridge);
  let right = new Arm(level, division.plans[RIGHT]);
  const entersSide = sideY !== null && right.isOpenTo("left", second);
  if (sideY !== null && !entersSide) {
    division = divide(level, sides, null);
    right = new Arm(level, division.plans[RIGHT]);
  }
  const { plans, legs, entries, exits } = division;
  const left = new Arm(level, plans[LEFT]);
  const arms = [left, right];

  const startAt = startsOf(level, leeway, crossing, left);
  const rungs = crossing.map((edge): Rung => {
    if (edge !== bridge || !entersSide) return { edge, start: startAt(edge), end: laneEnd(right, legs[edge].edge) };
    const { x, y } = right.cornerOf(second);
    return {
      edge,
      start: startAt(edge),
      end: { path: [right.mark(x, y + sideY)], row: right.rowOf(second), isAtSide: true },
    };
  });
  right.move(0, left.cornerOf(first).y - right.cornerOf(second).y);
  const gutterX = left.extent.right + BOX_LINE_GAP;
  const gutter = crossGutter(rungs, gutterX);
  right.move(gutterX + gutter.width + BOX_LINE_GAP - right.extent.left, 0);

  // An entry that both towers use belongs to the left one, and branches off above them.
  const top = Math.min(left.extent.top, right.extent.top);
  const shared = [...entries[RIGHT].keys()].filter((entry) => entries[LEFT].has(entry));
  const entrySpot = (entry: number) => {
    const side = entries[LEFT].has(entry) ? LEFT : RIGHT;
    return arms[side].sketch.entries[entries[side].get(entry) as number];
  };
  const paths = legs.map(({ side, edge: inner }, edge): Spot[] => {
    const path = arms[side].sketch.paths[inner] ?? [];
    const lane = side === RIGHT && sourceBox[edge] === FRAME ? shared.indexOf(sourcePort[edge]) : -1;
    if (lane < 0) return path;
    const [{ x }, y] = [entrySpot(sourcePort[edge]), top - lane * TRACK_GAP];
    return [{ x, y: y - TRACK_GAP }, { x, y }, { x: path[0].x, y }, ...path];
  });
  rungs.forEach(({ edge, start, end }, at) => {
    paths[edge] = [...start.path, ...gutter.corners[at], ...end.path];
  });

  const content = new Extent();
  for (const arm of arms) arm.addBoxesTo(content);
  const sketch = {
    corners: sides.map((side, box) => arms[side].cornerOf(box)),
    paths,
    entries: Array.from({ length: level.frame?.entries ?? 0 }, (_, entry) => entrySpot(entry)),
    exits: exits.map(({ side, port }) => arms[side].sketch.exits[port]),
  };
  const leavesSide = rungs.filter(({ start }) => start.isAtSide).map(({ edge }) => edge);
  return {
    ...finish(level, sketch, content),
    shape: "towers",
    sideExits: new Map(leavesSide.map((edge) => [sourceBox[edge], { port: sourcePort[edge], labelOffset: null }])),
    sideEntry: entersSide ? { box: second, port: level.targetPort[bridge] } : undefined,
  };
}

function findTowers(level: Level, { isClosed, inlets, isLikeResult }: Leeway): Towers | null {
  const { height, sourceBox, targetBox } = level;
  const [first, second, third] = [...height.keys()]
    .filter((box) => !isClosed[box])
    .sort((a, b) => height[b] - height[a]);
  const incoming = incomingEdges(level);
  if (second === undefined || !incoming || 2 * (height[third] ?? 0) > height[second]) return null;
  const [early, late] = [Math.min(first, second), Math.max(first, second)];
  const sources = incoming.map((edges) => edges.map((edge) => sourceBox[edge]));
  const [isBefore, isAfter] = [ancestors, descendants].map((kin) => kin(sources, (box) => box === early));
  const bridges = incoming[late].filter((edge) => isAfter[sourceBox[edge]]);
  const feedsFirst = new Set(
    [...sourceBox.keys()].filter((edge) => isBefore[targetBox[edge]]).map((edge) => outputOf(level, edge)),
  );
  const isOwnStream = (edge: number) =>
    targetBox[edge] === late &&
    isLikeResult[edge] &&
    !isAfter[sourceBox[edge]] &&
    !feedsFirst.has(outputOf(level, edge));
  const isUsedLate = (edge: number) => (inlets[edge]?.depth ?? 0) >= LEAST_DEPTH;
  if (!bridges.every(isUsedLate) && ![...sourceBox.keys()].some(isOwnStream)) return null;

  const follows = descendants(sources, (box) => box === late);
  const leadsOn = ancestors(sources, (box) => follows[box]);
  const isRight = descendants(sources, (box) => follows[box] || (leadsOn[box] && !isBefore[box] && !isAfter[box]));
  const bridge = bridges.find((edge) => !isRight[sourceBox[edge]]);
  return bridge === undefined ? null : { first: early, second: late, bridge, sides: isRight.map(Number) };
}

/** Gives each edge, but `omitted`, to the tower where it ends, and each of the frame's ports to those that use it. */
function divide(level: Level, sides: number[], omitted: number | null) {
  const { sourceBox, sourcePort, targetBox, targetPort, frame } = level;
  const plans = [LEFT, RIGHT].map(
    (side): ArmPlan => ({
      boxes: [...sides.keys()].filter((box) => sides[box] === side),
      edges: [],
      entries: 0,
      exits: 0,
    }),
  );
  /** Per side, its own number for each entry. */
  const entries = plans.map(() => new Map<number, number>());
  const entryOf = (side: number, entry: number): End => {
    if (!entries[side].has(entry)) entries[side].set(entry, plans[side].entries++);
    return { box: FRAME, port: entries[side].get(entry) as number };
  };
  const exits = Array.from({ length: frame?.exits ?? 0 }, (_, exit) => {
    const isRight = sourceBox.some(
      (box, edge) => targetBox[edge] === FRAME && targetPort[edge] === exit && sides[box] === RIGHT,
    );
    return { side: Number(isRight), port: plans[Number(isRight)].exits++ };
  });
  const legs = Array.from(sourceBox, (box, edge) => {
    const exit = targetBox[edge] === FRAME ? exits[targetPort[edge]] : null;
    const side = exit?.side ?? sides[targetBox[edge]];
    const own = sides[box] === side ? { box, port: sourcePort[edge] } : null;
    const source = box === FRAME ? entryOf(side, sourcePort[edge]) : own;
    const target = { box: targetBox[edge], port: exit?.port ?? targetPort[edge] };
    return { side, edge: edge === omitted ? -1 : plans[side].edges.push({ source, target }) - 1 };
  });
  for (let entry = 0; entry < (frame?.entries ?? 0); entry++) if (!entries[RIGHT].has(entry)) entryOf(LEFT, entry);
  return { plans, legs, entries, exits };
}
