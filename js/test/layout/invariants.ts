// Checks a layout against the contract, by geometry alone. Time is quadratic in the level's size.

import { FRAME, type Level, type LevelLayout } from "../../src/layout/level";

export type Point = [x: number, y: number];
interface Rectangle {
  left: number;
  top: number;
  right: number;
  bottom: number;
}
type Report = (holds: boolean, fault: string) => void;

const SLACK = 1e-4;
const ARROW = 12;
/** Parallel lines closer than these look like one. */
const VERTICAL_GAP = 2;
const HORIZONTAL_GAP = 7;

const near = (a: number, b: number) => Math.abs(a - b) < SLACK;
const atMost = (a: number, b: number) => a < b + SLACK;
const overlap = (a: Rectangle, b: Rectangle) =>
  !(atMost(a.right, b.left) || atMost(b.right, a.left) || atMost(a.bottom, b.top) || atMost(b.bottom, a.top));

export function pathOf({ firstPoint, points }: LevelLayout, edge: number): Point[] {
  const path: Point[] = [];
  for (let p = firstPoint[edge]; p < firstPoint[edge + 1]; p++) path.push([points[2 * p], points[2 * p + 1]]);
  return path;
}

/** What is wrong with the layout; empty if nothing is. */
export function violations(level: Level, layout: LevelLayout): string[] {
  const faults: string[] = [];
  const report: Report = (holds, fault) => void (holds || faults.push(fault));
  const numbers = [layout.x, layout.y, layout.entryX, layout.exitX, layout.points, [layout.width, layout.height]];
  if (!numbers.every((list) => [...list].every(Number.isFinite))) return ["a coordinate is not finite"];
  const paths = Array.from(level.sourceBox, (_, edge) => pathOf(layout, edge));
  if (paths.some((path) => path.length < 2)) return ["an edge has no path"];
  for (const check of [checkBoxes, checkFrame, checkEnds, checkPorts, checkLines]) check(level, layout, report, paths);
  return faults;
}

function roomOf(level: Level, { x, y }: LevelLayout, box: number): Rectangle {
  return {
    left: x[box],
    top: y[box],
    right: x[box] + level.width[box] + level.marginRight[box],
    bottom: y[box] + level.height[box] + level.marginBottom[box],
  };
}

function isInside(level: Level, layout: LevelLayout, { left, top, right, bottom }: Rectangle): boolean {
  const padding = level.frame?.padding ?? { left: 0, top: 0, right: 0, bottom: 0 };
  return (
    atMost(padding.left, left) &&
    atMost(padding.top, top) &&
    atMost(right, layout.width - padding.right) &&
    atMost(bottom, layout.height - padding.bottom)
  );
}

function checkBoxes(level: Level, layout: LevelLayout, report: Report): void {
  const rooms = Array.from(level.width, (_, box) => roomOf(level, layout, box));
  rooms.forEach((room, box) => {
    report(isInside(level, layout, room), `box ${box} is outside`);
    report(!rooms.some((other, i) => i < box && overlap(room, other)), `box ${box} overlaps another`);
  });
  level.sourceBox.forEach((from, edge) => {
    const to = level.targetBox[edge];
    if (from === FRAME || to === FRAME) return;
    if (from < to) report(atMost(rooms[from].bottom + level.rowGap, rooms[to].top), `edge ${edge} does not descend`);
    else report(atMost(rooms[to].top, rooms[from].top), `back edge ${edge} does not climb`);
  });
}

function checkFrame({ frame }: Level, { width, height, entryX, exitX }: LevelLayout, report: Report): void {
  report(entryX.length === (frame?.entries ?? 0) && exitX.length === (frame?.exits ?? 0), "wrong frame ports");
  if (!frame) return;
  report(atMost(frame.minWidth, width) && atMost(frame.minHeight, height), "the frame is too small");
  for (const x of entryX) report(atMost(frame.titleWidth, x), "an entry crosses the title");
  for (const side of [entryX, exitX]) {
    side.toSorted().forEach((x, i, sorted) => {
      report(atMost(frame.padding.left, x) && atMost(x, width - frame.padding.right), "a frame port is outside");
      report(!i || atMost(sorted[i - 1] + 10, x), "frame ports are too close");
    });
  }
}

function checkEnds(level: Level, layout: LevelLayout, report: Report, paths: Point[][]): void {
  const { x, y } = layout;
  paths.forEach((path, edge) => {
    const [from, to] = [level.sourceBox[edge], level.targetBox[edge]];
    const [output, input] = [level.sourcePort[edge], level.targetPort[edge]];
    const [first, second] = path;
    const [lastButOne, last] = path.slice(-2);
    const start =
      from === FRAME
        ? [layout.entryX[output], 0]
        : [x[from] + level.outputOffset[level.firstOutput[from] + output], y[from] + level.height[from]];
    const end =
      to === FRAME
        ? [layout.exitX[input], layout.height]
        : [x[to] + level.inputOffset[level.firstInput[to] + input], y[to]];
    report(near(first[0], start[0]) && near(first[1], start[1]), `edge ${edge} starts off its port`);
    report((Number.isNaN(end[0]) || near(last[0], end[0])) && near(last[1], end[1]), `edge ${edge} ends off its port`);
    report(second[1] > first[1], `edge ${edge} does not leave downwards`);
    report(atMost(lastButOne[1] + ARROW, last[1]), `edge ${edge} has no room for its arrowhead`);
  });
}

function checkPorts(level: Level, layout: LevelLayout, report: Report, paths: Point[][]): void {
  const arrivals = Array.from(level.width, (): number[] => []);
  level.targetBox.forEach((box, edge) => {
    if (box !== FRAME) arrivals[box][level.targetPort[edge]] = paths[edge][paths[edge].length - 1][0] - layout.x[box];
  });
  arrivals.forEach((offsets, box) => {
    if (!offsets.length || !Number.isNaN(level.inputOffset[level.firstInput[box]])) return;
    if (level.freeInputOrder[box]) offsets.sort((a, b) => a - b);
    const width = level.width[box];
    const corner = Math.min(8, width / 4);
    const gap = Math.min(7, (width - 2 * corner) / offsets.length);
    offsets.forEach((offset, port) => {
      report(atMost(corner, offset) && atMost(offset, width - corner), `a port of box ${box} is at its corner`);
      report(!port || atMost(offsets[port - 1] + gap, offset), `ports of box ${box} are out of order or too close`);
    });
  });
}

function checkLines(level: Level, layout: LevelLayout, report: Report, paths: Point[][]): void {
  const rooms = Array.from(level.width, (_, box) => roomOf(level, layout, box));
  const segments = paths.flatMap((path, edge) =>
    path.slice(1).map(([x, y], index) => {
      const [x0, y0] = path[index];
      const upright = index % 2 === 0;
      report(upright ? x === x0 && y !== y0 : y === y0 && x !== x0, `edge ${edge} lists a point that is no corner`);
      const [left, right, top, bottom] = [Math.min(x, x0), Math.max(x, x0), Math.min(y, y0), Math.max(y, y0)];
      const value = `${level.sourceBox[edge]}:${level.sourcePort[edge]}`;
      return { edge, index, upright, value, left, right, top, bottom };
    }),
  );
  segments.forEach((segment, i) => {
    const { edge, upright } = segment;
    report(upright || isInside(level, layout, segment), `edge ${edge} runs in the padding`);
    const own = segment.index === 0 ? level.sourceBox[edge] : FRAME;
    report(!rooms.some((room, box) => box !== own && overlap(room, segment)), `edge ${edge} crosses a box or margin`);
    const [dx, dy] = upright ? [VERTICAL_GAP, 1] : [1, HORIZONTAL_GAP];
    const halo = {
      left: segment.left - dx,
      right: segment.right + dx,
      top: segment.top - dy,
      bottom: segment.bottom + dy,
    };
    for (let j = 0; j < i; j++) {
      const other = segments[j];
      if (other.upright !== upright || !overlap(halo, other)) continue;
      if (other.value !== segment.value) report(false, `edges ${other.edge} and ${edge} merge`);
      else if (!upright) report(other.top === segment.top, `edges ${other.edge} and ${edge} do not share their track`);
      else if (near(other.left, segment.left)) report(other.left === segment.left, `edge ${edge} is beside its trunk`);
    }
  });
}
