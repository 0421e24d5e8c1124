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
/** Parallel lines closer than these look like one. Between two arms or towers, the first holds both ways. */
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

function bodyOf(level: Level, { x, y }: LevelLayout, box: number): Rectangle {
  return { left: x[box], top: y[box], right: x[box] + level.width[box], bottom: y[box] + level.height[box] };
}

function roomOf(level: Level, layout: LevelLayout, box: number): Rectangle {
  const room = bodyOf(level, layout, box);
  room.right += level.marginRight[box];
  if (layout.isTurned?.[box]) room.top -= level.marginBottom[box];
  else room.bottom += level.marginBottom[box];
  return room;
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
    const isBelow = (a: number, b: number) => atMost(rooms[b].bottom + level.rowGap, rooms[a].top);
    const follows = layout.isTurned?.[from] && layout.isTurned[to] ? isBelow(from, to) : isBelow(to, from);
    const isInLaterColumn = layout.shape !== "straight" && atMost(rooms[from].right, rooms[to].left);
    if (from < to) report(follows || isInLaterColumn, `edge ${edge} does not follow the flow`);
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
  const isAt = (point: Point, [x, y]: Point) => (Number.isNaN(x) || near(point[0], x)) && near(point[1], y);
  const flowOf = (box: number) => (layout.isTurned?.[box] ? -1 : 1);
  paths.forEach((path, edge) => {
    const [from, to] = [level.sourceBox[edge], level.targetBox[edge]];
    const [output, input] = [level.sourcePort[edge], level.targetPort[edge]];
    const [first, second] = path;
    const [lastButOne, last] = path.slice(-2);
    const [source, target] = [from, to].map((box) => bodyOf(level, layout, box));

    if (first[1] === second[1]) {
      const middle: Point = [source.right, (source.top + source.bottom) / 2];
      report(layout.sideExits?.get(from)?.port === output, `edge ${edge} leaves by a side that is no exit`);
      report(isAt(first, middle) && second[0] > first[0], `edge ${edge} starts off its side`);
    } else {
      const portX = source.left + level.outputOffset[level.firstOutput[from] + output];
      const start: Point =
        from === FRAME ? [layout.entryX[output], 0] : [portX, flowOf(from) > 0 ? source.bottom : source.top];
      report(isAt(first, start), `edge ${edge} starts off its port`);
      report(Math.sign(second[1] - first[1]) === flowOf(from), `edge ${edge} leaves against the flow`);
    }

    if (last[1] === lastButOne[1]) {
      const isInlet = layout.sideEntry?.box === to && layout.sideEntry.port === input;
      const isFromLeft = lastButOne[0] < last[0];
      report(
        !!level.isJunction?.[to] || ((flowOf(to) < 0 || isInlet) && isFromLeft),
        `edge ${edge} enters a closed side`,
      );
      const isOnSide = near(last[0], isFromLeft ? target.left : target.right);
      report(isOnSide && target.top + 4 < last[1] && last[1] < target.bottom - 4, `edge ${edge} ends off its side`);
      report(atMost(ARROW, Math.abs(last[0] - lastButOne[0])), `edge ${edge} has no room for its arrowhead`);
    } else {
      const portX = target.left + level.inputOffset[level.firstInput[to] + input];
      const end: Point =
        to === FRAME ? [layout.exitX[input], layout.height] : [portX, flowOf(to) > 0 ? target.top : target.bottom];
      report(isAt(last, end), `edge ${edge} ends off its port`);
      report(atMost(ARROW, (last[1] - lastButOne[1]) * flowOf(to)), `edge ${edge} has no room for its arrowhead`);
    }
  });
}

function checkPorts(level: Level, layout: LevelLayout, report: Report, paths: Point[][]): void {
  const arrivals = Array.from(level.width, (): number[] => []);
  level.targetBox.forEach((box, edge) => {
    const [lastButOne, last] = paths[edge].slice(-2);
    if (box !== FRAME && last[0] === lastButOne[0]) arrivals[box][level.targetPort[edge]] = last[0] - layout.x[box];
  });
  arrivals.forEach((byPort, box) => {
    const offsets = byPort.filter(Number.isFinite);
    if (!offsets.length || !Number.isNaN(level.inputOffset[level.firstInput[box]])) return;
    if (level.freeInputOrder[box] || level.isJunction?.[box]) offsets.sort((a, b) => a - b);
    const width = level.width[box];
    const corner = level.isJunction?.[box] ? 0 : Math.min(8, width / 4);
    const gap = Math.min(level.isJunction?.[box] ? 5 : 7, (width - 2 * corner) / offsets.length);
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
      const upright = (index % 2 === 0) === (path[0][0] === path[1][0]);
      report(upright ? x === x0 && y !== y0 : y === y0 && x !== x0, `edge ${edge} lists a point that is no corner`);
      const [left, right, top, bottom] = [Math.min(x, x0), Math.max(x, x0), Math.min(y, y0), Math.max(y, y0)];
      const value = `${level.sourceBox[edge]}:${level.sourcePort[edge]}`;
      const port = `${level.targetBox[edge]}:${level.targetPort[edge]}`;
      return { edge, index, upright, value, port, left, right, top, bottom };
    }),
  );
  const isBundled = ({ port, edge }: (typeof segments)[number]) =>
    segments.some((other) => other.port === port && other.edge !== edge);
  segments.forEach((segment, i) => {
    const { edge, upright } = segment;
    report(upright || isInside(level, layout, segment), `edge ${edge} runs in the padding`);
    const [from, to] = [level.sourceBox[edge], level.targetBox[edge]];
    const mayCrossMargin = (box: number) =>
      (box === from && segment.index === 0) ||
      (box === to && !!level.isJunction?.[to] && segment.index >= paths[edge].length - 3);
    const crosses = (room: Rectangle, box: number) =>
      overlap(mayCrossMargin(box) ? bodyOf(level, layout, box) : room, segment);
    report(!rooms.some(crosses), `edge ${edge} crosses a box or margin`);
    const [dx, dy] = upright
      ? [VERTICAL_GAP, 1]
      : [1, ["u", "towers"].includes(layout.shape) ? VERTICAL_GAP : HORIZONTAL_GAP];
    const halo = {
      left: segment.left - dx,
      right: segment.right + dx,
      top: segment.top - dy,
      bottom: segment.bottom + dy,
    };
    for (let j = 0; j < i; j++) {
      const other = segments[j];
      if (other.upright !== upright || !overlap(halo, other)) continue;
      // The edges of a bundle join, and do not share the track of their value's other edges.
      if (other.port === segment.port || (other.value === segment.value && [other, segment].some(isBundled))) continue;
      if (other.value !== segment.value) report(false, `edges ${other.edge} and ${edge} merge`);
      else if (!upright && layout.shape !== "u")
        report(near(other.top, segment.top), `edges ${other.edge} and ${edge} do not share their track`);
      else if (upright && near(other.left, segment.left))
        report(other.left === segment.left, `edge ${edge} is beside its trunk`);
    }
  });
}
