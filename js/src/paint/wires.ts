// How lines look: right angles with round corners, and an arrowhead where they end.

import { CORNER_RADIUS } from "../scene/routes";
import type { Point, Scene, Wire } from "../scene/scene";
import { type Ink, type Path, type Pen, polyline } from "./pen";

const ARROW_LENGTH = 6.5;
const ARROW_HALF_WIDTH = 3.3;
/** Below this scale, corners are sharp and lines have no heads. */
const FINE_SCALE = 0.25;

export function drawWires(
  pen: Pen,
  scene: Scene,
  wires: Wire[],
  ink: Ink,
  scale: number,
  part: "points" | "unshared",
): void {
  if (!wires.length) return;
  const isFine = scale >= FINE_SCALE;
  pen.path(ink, (path) => {
    for (const wire of wires) {
      traceWire(
        path,
        wire.route[part],
        scene.boxes[wire.frame],
        isFine ? CORNER_RADIUS : 0,
        isFine && wire.target >= 0,
      );
    }
  });
  if (!isFine) return;
  pen.path({ fill: ink.stroke }, (path) => {
    for (const { route, frame, target } of wires) {
      if (target < 0) continue;
      const x = scene.boxes[frame].x + route.points[route.points.length - 2];
      const y = scene.boxes[frame].y + route.points[route.points.length - 1];
      const [back, side] = [ARROW_LENGTH, ARROW_HALF_WIDTH];
      polyline(
        path,
        scene.isHorizontal
          ? [x, y, x - back, y - side, x - back, y + side]
          : [x, y, x - side, y - back, x + side, y - back],
      );
    }
  });
}

function traceWire(path: Path, points: number[], origin: Point, radius: number, hasHead: boolean): void {
  const last = points.length - 2;
  path.moveTo(origin.x + points[0], origin.y + points[1]);
  for (let at = 2; at <= last; at += 2) {
    const x = origin.x + points[at];
    const y = origin.y + points[at + 1];
    const inX = points[at] - points[at - 2];
    const inY = points[at + 1] - points[at - 1];
    if (at === last || !radius) {
      const short = at === last && hasHead ? ARROW_LENGTH - 1 : 0;
      path.lineTo(x - Math.sign(inX) * short, y - Math.sign(inY) * short);
      continue;
    }
    const outX = points[at + 2] - points[at];
    const outY = points[at + 3] - points[at + 1];
    const bend = Math.min(radius, Math.abs(inX + inY) / 2, Math.abs(outX + outY) / 2);
    path.lineTo(x - Math.sign(inX) * bend, y - Math.sign(inY) * bend);
    path.curveTo(x, y, x + Math.sign(outX) * bend, y + Math.sign(outY) * bend);
  }
}
