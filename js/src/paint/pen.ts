// The few strokes that a scene is made of. Canvas and SVG each implement them, so both give the same picture.

import type { Rect } from "../scene/scene";
import type { Font } from "../scene/text";

export interface Ink {
  fill?: string;
  stroke?: string;
  width?: number;
  isDashed?: boolean;
}

export interface Path {
  moveTo(x: number, y: number): void;
  lineTo(x: number, y: number): void;
  curveTo(controlX: number, controlY: number, x: number, y: number): void;
}

export interface Pen {
  /** Applies to all that is drawn next. */
  opacity: number;
  rect(rect: Rect, radius: number, ink: Ink): void;
  path(ink: Ink, trace: (path: Path) => void): void;
  /** `y` is the middle of the line. */
  text(text: string, x: number, y: number, font: Font, color: string, align: "start" | "middle" | "end"): void;
  /** Text that ends a little left of a point and keeps its size on the screen. A picture has no need of it. */
  landmark?(text: string, x: number, y: number, color: string): void;
}

export const DASHES = [4, 3];

/** From the middle of a line of text to its baseline, in ems. */
export const BASELINE = 0.36;

export function polyline(path: Path, points: number[]): void {
  path.moveTo(points[0], points[1]);
  for (let at = 2; at < points.length; at += 2) path.lineTo(points[at], points[at + 1]);
}
