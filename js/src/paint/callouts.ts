// How a callout looks: a frame in its anchor's tint, a header, and the beam or leader that joins the two.

import { mix, NEUTRAL } from "../scene/colors";
import { ICON_ROOM } from "../scene/faces";
import { ARROW_ROOM, stepperWidth, stepText, TITLE_ROW } from "../scene/headers";
import { type Box, type Callout, inflated, type Rect, type Scene } from "../scene/scene";
import { HEADING, LINE_HEIGHT, SMALL } from "../scene/text";
import { colorsOf, drawStatus, drawTriangle, radiusOf, SMALL_TEXT_SCALE, TITLE_SCALE } from "./boxes";
import { type Pen, polyline } from "./pen";
import type { Theme } from "./theme";

/** A heat map's colours are for boxes alone. */
const hueOf = ({ tint }: Box) => (tint && !tint.isSolid ? tint.color : NEUTRAL);

export function drawCallout(pen: Pen, box: Box, rect: Rect, theme: Theme): void {
  const tinted = (share: number) => mix(theme.background, hueOf(box), share);
  const stroke = box.status ? theme.status[box.status] : tinted(0.5);
  pen.rect(rect, radiusOf(box), { fill: tinted(theme.isDark ? 0.07 : 0.04), stroke });
}

export function drawTie(pen: Pen, scene: Scene, box: Box, area: Rect, theme: Theme, opacity: number): void {
  const { tie, anchor } = box.callout as Callout;
  const color = hueOf(scene.boxes[anchor]);
  if (tie.kind === "leader") {
    pen.opacity = opacity * 0.45;
    pen.path({ stroke: color, width: 3 }, (path) => polyline(path, tie.points));
    return;
  }
  // The canvas's pen cuts lines short at the viewport, which would bend a slanted edge.
  const points = clipped(tie.points, inflated(area, 8));
  pen.opacity = opacity * (theme.isDark ? 0.15 : 0.11);
  if (points.length) pen.path({ fill: color }, (path) => polyline(path, points));
}

/** The part of a convex polygon that lies in `area`, by Sutherland and Hodgman's method. */
export function clipped(polygon: number[], { x, y, width, height }: Rect): number[] {
  const sides = [
    (px: number) => px - x,
    (px: number) => x + width - px,
    (_: number, py: number) => py - y,
    (_: number, py: number) => y + height - py,
  ];
  return sides.reduce((points: number[], depthOf) => {
    const kept: number[] = [];
    for (let at = 0; at < points.length; at += 2) {
      const next = (at + 2) % points.length;
      const [ax, ay, bx, by] = [points[at], points[at + 1], points[next], points[next + 1]];
      const [a, b] = [depthOf(ax, ay), depthOf(bx, by)];
      if (a >= 0) kept.push(ax, ay);
      if (a * b < 0) kept.push(ax + ((bx - ax) * a) / (a - b), ay + ((by - ay) * a) / (a - b));
    }
    return kept;
  }, polygon);
}

export function drawHeader(pen: Pen, box: Box, rect: Rect, scale: number, theme: Theme, hovered: string | null): void {
  if (scale < TITLE_SCALE) return;
  const { at, count } = box.callout as Callout;
  const [left, right, middle] = [rect.x + ICON_ROOM, rect.x + rect.width - 2, rect.y + TITLE_ROW / 2];
  drawTriangle(pen, rect.x, middle, "open", theme.muted);
  pen.text(box.title, left, middle, HEADING, theme.ink, "start");
  drawStatus(pen, box, rect, theme);
  if (scale < SMALL_TEXT_SCALE) return;
  box.lines.forEach((line, row) => {
    pen.text(line, left, middle + (row + 1) * LINE_HEIGHT + 1, SMALL, theme.muted, "start");
  });
  if (count < 2) return;
  const width = stepperWidth(count);
  pen.text(stepText(at, count), right - width / 2, middle, SMALL, theme.accent, "middle");
  for (const [part, way] of [
    ["previous", -1],
    ["next", 1],
  ] as const) {
    const x = right - width / 2 + (way * (width - ARROW_ROOM)) / 2;
    if (hovered === part)
      pen.rect({ x: x - 8, y: middle - 9, width: 16, height: 18 }, 5, {
        fill: mix(theme.background, theme.accent, 0.18),
      });
    pen.path({ stroke: theme.accent, width: 1.4 }, (path) =>
      polyline(path, [x - 2 * way, middle - 3.5, x + 1.5 * way, middle, x - 2 * way, middle + 3.5]),
    );
  }
}

/** On a closed group under the pointer: the triangle, and at its right a small box with a larger one beside it. */
export function drawButtons(pen: Pen, box: Box, isBesideHovered: boolean, theme: Theme): void {
  const [x, y] = [box.x + box.width - 16, box.y + box.height / 2];
  const { muted } = colorsOf(box, theme);
  if (box.isAtom) drawTriangle(pen, box.x - 3, y, "closed", muted);
  const color = isBesideHovered && !box.tint?.isSolid ? theme.accent : muted;
  pen.rect({ x, y: y - 2, width: 3.5, height: 4 }, 1, { fill: color });
  pen.rect({ x: x + 5.5, y: y - 5, width: 6.5, height: 10 }, 2, { stroke: color, width: 1.2 });
}
