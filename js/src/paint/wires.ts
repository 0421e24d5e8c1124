// How lines look: right angles with round corners, and an arrowhead where they end.

import { STACK_DEPTH } from "../scene/faces";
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
      const [fromX, fromY, toX, toY] = route.points.slice(-4);
      const [dx, dy] = [Math.sign(toX - fromX), Math.sign(toY - fromY)];
      // The sheets of a stack stand out at its right and bottom, and would hide the head.
      const short = scene.boxes[target].isStack && dx + dy < 0 ? STACK_DEPTH : 0;
      const [x, y] = [scene.boxes[frame].x + toX - dx * short, scene.boxes[frame].y + toY - dy * short];
      const [backX, backY] = [x - dx * ARROW_LENGTH, y - dy * ARROW_LENGTH];
      const [sideX, sideY] = [dy * ARROW_HALF_WIDTH, dx * ARROW_HALF_WIDTH];
      polyline(path, [x, y, backX - sideX, backY - sideY, backX + sideX, backY + sideY]);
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
