// The lines from one arm across to the next, such as a U's skips: where they leave and arrive, and the way between.

import type { Level } from "../level";
import { ascending, type Net, newNet } from "../nets";
import { EPSILON, TIGHT_PORT_GAP, TRACK_GAP } from "../spacing";
import { assignTracks } from "../tracks";
import type { Arm } from "./arm";
import type { Leeway } from "./leeway";
import { outputOf, type Spot } from "./sketch";

/** A rung's path within one arm, in the direction of the line. Its points move with the arm. */
interface Stub {
  path: Spot[];
  row: number;
  isAtSide: boolean;
}

export interface Rung {
  edge: number;
  start: Stub;
  end: Stub;
}

const leavesAt = ({ start }: Rung) => start.path[start.path.length - 1];
const arrivesAt = ({ end }: Rung) => end.path[0];

/** Tells where each of `skips` leaves its arm: by its box's right side if it can, else below the box's row. */
export function startsOf(level: Level, leeway: Leeway, skips: number[], down: Arm): (edge: number) => Stub {
  const { sourceBox, width, height } = level;
  const starts = new Map<number, Stub>();
  const startOf = (edge: number): Stub => {
    const [box, value] = [sourceBox[edge], outputOf(level, edge)];
    const [{ x, y }, row] = [down.cornerOf(box), down.rowOf(box)];
    const isAlone = skips.every((other) => sourceBox[other] !== box || outputOf(level, other) === value);
    if (isAlone && leeway.isClosed[box] && leeway.isRightFree[box] && down.isOpenTo("right", box))
      return { path: [down.mark(x + width[box], y + height[box] / 2)], row, isAtSide: true };
    const port = down.mark(x + level.outputOffset[value], y + height[box]);
    return { path: [port, down.addLane(row, port.x)], row, isAtSide: false };
  };
  for (const edge of skips) if (!starts.has(outputOf(level, edge))) starts.set(outputOf(level, edge), startOf(edge));
  return (edge) => starts.get(outputOf(level, edge)) as Stub;
}

/** The end of a rung that arrives between two rows, as the arm's `edge`. */
export function laneEnd(arm: Arm, edge: number): Stub {
  const [row, [first, ...rest]] = [arm.rowOfStandIn(edge), arm.sketch.paths[edge]];
  return { path: [arm.addLane(row, first.x), ...rest], row, isAtSide: false };
}

/** `between` has the arm's edge for each skip that arrives between rows. The others arrive at a box's side. */
export function attachRungs(
  level: Level,
  leeway: Leeway,
  skips: number[],
  [down, up]: Arm[],
  between: Map<number, number>,
): Rung[] {
  const { targetBox, height } = level;
  const startAt = startsOf(level, leeway, skips, down);
  const fromTop = skips.toSorted((a, b) => (startAt(a).path.at(-1) as Spot).y - (startAt(b).path.at(-1) as Spot).y);

  const endOf = (edge: number): Stub => {
    const inner = between.get(edge);
    if (inner !== undefined) return laneEnd(up, inner);
    const box = targetBox[edge];
    const alike = fromTop.filter((other) => targetBox[other] === box && !between.has(other));
    // The arm is still upside down, so the first of them is lowest.
    const offset = ((alike.length - 1) / 2 - alike.indexOf(edge)) * TIGHT_PORT_GAP;
    const { x, y } = up.cornerOf(box);
    return {
      path: [up.mark(x, y + leeway.overhang[box] + height[box] / 2 + offset)],
      row: up.rowOf(box),
      isAtSide: true,
    };
  };
  return fromTop.map((edge) => ({ edge, start: startAt(edge), end: endOf(edge) }));
}

/** Stretches the arms so that as many rungs as can be are level, turns the way up, and sets it at its height. */
export function levelRungs(rungs: Rung[], [down, up]: Arm[]): void {
  const weight = (chain: Rung[]) => chain.reduce((sum, { start, end }) => sum + 4 + +start.isAtSide + +end.isAtSide, 0);
  const best = (choices: Rung[][]) => choices.reduce((a, b) => (weight(b) > weight(a) ? b : a), []);
  // Each chain is listed from the bottom.
  const chains: Rung[][] = [];
  for (const rung of rungs) {
    const above = chains.filter(([{ start, end }]) => start.row < rung.start.row && end.row > rung.end.row);
    chains.push([rung, ...best(above)]);
  }
  const level = best(chains);
  level.slice(1).forEach((upper, at) => {
    const lower = level[at];
    const excess = leavesAt(lower).y - leavesAt(upper).y - (arrivesAt(upper).y - arrivesAt(lower).y);
    if (excess > 0) up.stretch(lower.end.row, upper.end.row, excess);
    else down.stretch(upper.start.row, lower.start.row, -excess);
  });
  up.turn();
  up.move(0, leavesAt(level[0]).y - arrivesAt(level[0]).y);
}

/** The gap between the arms is a channel on its side. Gives its width, and each rung's corners in it. */
export function crossGutter(rungs: Rung[], left: number): { width: number; corners: Spot[][] } {
  const nets = new Map<Stub, Net>();
  const levelY: number[] = [];
  for (const start of new Set(rungs.map((rung) => rung.start))) {
    const own = rungs.filter((rung) => rung.start === start);
    const [from, to] = [leavesAt(own[0]).y, own.map((rung) => arrivesAt(rung).y).sort(ascending)];
    if (to.every((y) => Math.abs(y - from) < EPSILON)) levelY.push(from);
    else nets.set(start, newNet(0, from, to));
  }
  const width = assignTracks([...nets.values()], levelY) * TRACK_GAP;
  const step = ({ track, from }: Net, to: number) => [from, to].map((y) => ({ x: left + track * TRACK_GAP, y }));
  const corners = rungs.map((rung) => {
    const net = nets.get(rung.start);
    if (!net) return [];
    return [...(net.rest ? step(net, net.rest.from) : []), ...step(net.rest ?? net, arrivesAt(rung).y)];
  });
  return { width, corners };
}
