// The layout gives each edge its whole path. Painting them all would darken a shared trunk, so each
// route also keeps just the part that is new.

import type { Level, LevelLayout } from "../layout/level";
import type { Point, Rect, Route } from "./scene";

export const CORNER_RADIUS = 7;

export function routesOf(level: Level, layout: LevelLayout, drawnWhole: boolean[], isHorizontal: boolean): Route[] {
  // By start point and direction, how far a trunk has been drawn. Different values never share a segment.
  const drawnLength = new Map<string, number>();
  const branches = new Map<string, number>();
  const portOf = (edge: number) => `${level.sourceBox[edge]} ${level.sourcePort[edge]}`;
  for (let edge = 0; edge < drawnWhole.length; edge++)
    branches.set(portOf(edge), (branches.get(portOf(edge)) ?? 0) + 1);

  return drawnWhole.map((isWhole, edge) => {
    const points: number[] = [];
    for (let at = 2 * layout.firstPoint[edge]; at < 2 * layout.firstPoint[edge + 1]; at += 2) {
      points.push(layout.points[isHorizontal ? at + 1 : at], layout.points[isHorizontal ? at : at + 1]);
    }
    const isAlone = isWhole || branches.get(portOf(edge)) === 1;
    return { points, unshared: isAlone ? points : newPart(points, drawnLength), bounds: boundsOfPoints(points) };
  });
}

export function routeThrough(path: Point[] | undefined, isHorizontal: boolean): Route | undefined {
  const points = path?.flatMap(({ x, y }) => (isHorizontal ? [y, x] : [x, y]));
  return points && { points, unshared: points, bounds: boundsOfPoints(points) };
}

/** It starts a little before it leaves the trunk, so that the fork is a curve. */
function newPart(points: number[], drawnLength: Map<string, number>): number[] {
  let part: number[] | undefined;
  for (let at = 0; at + 2 < points.length; at += 2) {
    const [x, y, toX, toY] = points.slice(at, at + 4);
    const [dx, dy] = [Math.sign(toX - x), Math.sign(toY - y)];
    const length = Math.abs(toX - x) + Math.abs(toY - y);
    const key = `${x} ${y} ${dx} ${dy}`;
    const drawn = drawnLength.get(key) ?? 0;
    if (length <= drawn) continue;
    drawnLength.set(key, length);
    if (part) continue;
    if (drawn) {
      const from = Math.max(drawn / 2, drawn - CORNER_RADIUS);
      part = [x + dx * from, y + dy * from, ...points.slice(at + 2)];
    } else if (at) {
      const [backX, backY] = [points[at - 2] - x, points[at - 1] - y];
      const share = Math.min(1, (2 * CORNER_RADIUS) / (Math.abs(backX) + Math.abs(backY)));
      part = [x + backX * share, y + backY * share, ...points.slice(at)];
    } else part = points;
  }
  return part ?? points.slice(-4);
}

function boundsOfPoints(points: number[]): Rect {
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
  for (let at = 0; at < points.length; at += 2) {
    [left, right] = [Math.min(left, points[at]), Math.max(right, points[at])];
    [top, bottom] = [Math.min(top, points[at + 1]), Math.max(bottom, points[at + 1])];
  }
  return { x: left, y: top, width: right - left, height: bottom - top };
}
