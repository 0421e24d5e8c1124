// The top of a callout: a triangle and its title, a line about it, and `‹ 1 of 32 ›`.

import { maximum } from "../graph/collections";
import type { Frame } from "../layout/level";
import { ICON_ROOM } from "./faces";
import type { Box, Callout, Face, Point } from "./scene";
import { HEADING, LINE_HEIGHT, measure, SMALL } from "./text";

export const TITLE_ROW = 30;
export const ARROW_ROOM = 18;
const PADDING = 12;

export const stepText = (at: number, count: number) => `${at + 1} of ${count}`;

/** As wide for every step, so that the arrows stay under the pointer. */
export function stepperWidth(count: number): number {
  return count > 1 ? measure(`${"0".repeat(String(count).length)} of ${count}`, SMALL) + 2 * ARROW_ROOM : 0;
}

const heightOf = ({ lines }: Face) => TITLE_ROW + lines.length * LINE_HEIGHT - 2;

export function calloutFrame(face: Face, count: number, isHorizontal: boolean): Frame {
  const text = Math.max(
    measure(face.title, HEADING) + stepperWidth(count),
    maximum(face.lines, (line) => measure(line, SMALL)),
  );
  const width = 16 * Math.ceil((ICON_ROOM + text + PADDING) / 16);
  const padding = { top: PADDING, right: PADDING, bottom: PADDING, left: PADDING };
  const frame = { entries: 0, exits: 0, titleWidth: 0, minWidth: 0, minHeight: 0 };
  return isHorizontal
    ? { ...frame, padding: { ...padding, left: heightOf(face) + 4 }, minHeight: width }
    : { ...frame, padding: { ...padding, top: heightOf(face), bottom: 4 }, minWidth: width };
}

export function headerPartAt(box: Box, { count }: Callout, { x, y }: Point) {
  if (y >= box.y + heightOf(box)) return "frame";
  if (x < box.x + ICON_ROOM) return "toggle";
  const share = (box.x + box.width - x) / stepperWidth(count);
  return share > 1 || y > box.y + TITLE_ROW ? "box" : share > 0.5 ? "previous" : "next";
}
