// How one box looks.

import { getOrCreate } from "../graph/collections";
import { isDark, mix, NEUTRAL } from "../scene/colors";
import { FRAME_HEADER, ICON_ROOM, STACK_DEPTH, SUFFIX_GAP, showsSuffix, titleFont, titleWidth } from "../scene/faces";
import { NOTE_PADDING } from "../scene/footprints";
import { type Box, centreOf, chartHeight, type Point, type Rect, type Tag } from "../scene/scene";
import { BODY, HEADING, LINE_HEIGHT, measure, SMALL, TINY } from "../scene/text";
import { drawChart } from "./chart";
import { type Pen, polyline } from "./pen";
import type { Theme } from "./theme";

export interface Colors {
  fill: string;
  stroke: string;
  ink: string;
  muted: string;
}

/** Below these scales, small text and then titles are too small to read. */
export const SMALL_TEXT_SCALE = 0.42;
export const TITLE_SCALE = 0.3;

const STATUS_SIGNS = { added: "+", removed: "−", changed: "Δ" };
const tintColors = new WeakMap<Theme, Map<string, Colors>>();

export function colorsOf(box: Box, theme: Theme): Colors {
  const { ink, muted } = theme;
  if (!box.tint && box.shape === "terminal") {
    return { fill: theme.terminal, stroke: theme.terminal, ink: theme.terminalInk, muted: theme.terminalInk };
  }
  if (!box.tint && box.shape !== "operator" && box.shape !== "group")
    return { fill: theme.card, stroke: theme.line, ink, muted };
  const color = (theme.isDark && box.tint?.inDark) || (box.tint?.color ?? NEUTRAL);
  const isSolid = box.tint?.isSolid;
  if (!tintColors.has(theme)) tintColors.set(theme, new Map());
  return getOrCreate(tintColors.get(theme) as Map<string, Colors>, `${color}${isSolid}`, () => {
    if (isSolid) {
      const contrast = isDark(color) ? "#ffffff" : "#161b26";
      return { fill: color, stroke: mix(color, "#000000", 0.22), ink: contrast, muted: mix(contrast, color, 0.15) };
    }
    const strength = (theme.isDark ? 0.26 : 0.15) * (color === NEUTRAL ? 0.65 : 1);
    return { fill: mix(theme.background, color, strength), stroke: mix(theme.background, color, 0.72), ink, muted };
  });
}

export function radiusOf(box: Box): number {
  if (box.shape === "junction") return box.height / 2;
  return box.shape === "terminal"
    ? 12
    : box.shape === "frame" || box.shape === "small"
      ? 9
      : box.key && !box.isAtom
        ? 8
        : 6;
}

export function drawFrame(pen: Pen, box: Box, rect: Rect, depth: number, theme: Theme): void {
  const stroke = box.status ? theme.status[box.status] : box.isStack ? theme.line : theme.border;
  pen.rect(rect, radiusOf(box), { fill: theme.frames[depth % 2], stroke, isDashed: box.isStack });
}

export function drawFrameTitle(pen: Pen, box: Box, { x, y }: Rect, scale: number, theme: Theme): void {
  if (scale < TITLE_SCALE) return;
  const middle = y + FRAME_HEADER / 2;
  drawTriangle(pen, x, middle, "open", theme.muted);
  drawTitle(pen, box, x + ICON_ROOM, middle, mix(theme.ink, theme.muted, 0.45), theme.muted, scale);
  drawStatus(pen, box, { x, y }, theme);
}

export function drawTriangle(pen: Pen, left: number, y: number, state: "open" | "closed", fill: string): void {
  const x = left + 9;
  const points = state === "open" ? [x, y - 2.5, x + 8, y - 2.5, x + 4, y + 3.5] : [x, y - 3.5, x + 6, y, x, y + 3.5];
  pen.path({ fill }, (path) => polyline(path, points));
}

export function drawStatus(pen: Pen, { status, changes }: Box, { x, y }: Point, theme: Theme): void {
  if (status) drawBadge(pen, x + 1, y + 1, STATUS_SIGNS[status], theme.status[status], theme);
  else if (changes) drawBadge(pen, x + 8, y + 1, `Δ${changes}`, theme.status.changed, theme);
}

export function drawBox(pen: Pen, box: Box, rect: Rect, scale: number, theme: Theme): void {
  const colors = colorsOf(box, theme);
  const radius = radiusOf(box);
  const { x, y, width, height } = rect;
  if (box.isStack) {
    for (const offset of [STACK_DEPTH, STACK_DEPTH / 2]) {
      const fill =
        box.shape === "terminal"
          ? mix(theme.background, colors.fill, offset === STACK_DEPTH ? 0.2 : 0.45)
          : colors.fill;
      pen.rect({ x: x + offset, y: y + offset, width, height }, radius, {
        fill,
        stroke: mix(box.shape === "terminal" ? theme.line : colors.stroke, theme.background, 0.3),
      });
    }
  }
  const stroke = box.status ? theme.status[box.status] : colors.stroke;
  const isDashed = box.isFaint || box.status === "removed";
  pen.rect(rect, radius, { fill: colors.fill, stroke, width: box.status ? 2 : 1, isDashed });
  if (scale < TITLE_SCALE) return;

  const middle = x + width / 2;
  const gap = box.isRecord ? 6 : 0;
  const chart = box.tint?.chart;
  if (chart) drawChart(pen, chart, rect, colors);
  const top = y + (height - chartHeight(chart) - box.lines.length * LINE_HEIGHT - gap) / 2;
  const titleLeft = middle - titleWidth(box) / 2;
  if (showsSuffix(box)) drawTitle(pen, box, titleLeft, top, colors.ink, colors.muted, scale);
  else pen.text(box.title, middle, top, titleFont(box), box.shape === "small" ? colors.muted : colors.ink, "middle");
  if (box.status === "removed")
    pen.path({ stroke }, (path) => polyline(path, [titleLeft, top, titleLeft + titleWidth(box), top]));
  drawStatus(pen, box, rect, theme);
  if (scale < SMALL_TEXT_SCALE) return;

  if (box.isRecord) pen.path({ stroke: colors.stroke }, (path) => polyline(path, [x, top + 12, x + width, top + 12]));
  box.lines.forEach((line, row) => {
    pen.text(
      line,
      box.isRecord ? x + 12 : middle,
      top + gap + (row + 1) * LINE_HEIGHT + 1,
      SMALL,
      colors.muted,
      box.isRecord ? "start" : "middle",
    );
  });
  const centre = box.isRecord ? top : y + height / 2;
  if (box.shape === "group" && !box.isAtom) drawTriangle(pen, x, centre, "closed", colors.muted);
  if (box.callee !== null) {
    const right = x + width - 9;
    pen.path({ stroke: colors.muted, width: 1.2 }, (path) => {
      polyline(path, [right - 7, centre + 3.5, right, centre - 3.5]);
      polyline(path, [right - 5, centre - 3.5, right, centre - 3.5, right, centre + 1.5]);
    });
  }
}

// The title ends and the suffix starts at one point, so that a narrower font leaves no gap between them.
function drawTitle(pen: Pen, box: Box, left: number, y: number, ink: string, muted: string, scale: number): void {
  const font = titleFont(box);
  const joint = left + measure(box.title, font);
  if (box.shape === "frame") pen.text(box.title, left, y, font, ink, "start");
  else pen.text(box.title, joint, y, font, ink, "end");
  if (box.suffix && scale >= SMALL_TEXT_SCALE) pen.text(box.suffix, joint + SUFFIX_GAP, y + 0.5, SMALL, muted, "start");
}

export function drawBadge(pen: Pen, x: number, y: number, text: string, color: string, theme: Theme): void {
  const width = Math.max(16, measure(text, HEADING) + 8);
  pen.rect({ x: x - width / 2, y: y - 8, width, height: 16 }, 8, { fill: color, stroke: theme.background });
  pen.text(text, x, y - 0.5, HEADING, isDark(color) ? "#ffffff" : "#161b26", "middle");
}

export function drawChip(pen: Pen, chip: Tag, isLit: boolean, theme: Theme): void {
  const { x, y } = centreOf(chip);
  pen.rect(chip, chip.height / 2, { fill: theme.card, stroke: isLit ? theme.accent : theme.border });
  pen.text(chip.lines[0], x, y, TINY, isLit ? theme.accent : theme.muted, "middle");
}

export function drawNote(pen: Pen, box: Box, note: Tag, scale: number, theme: Theme): void {
  const isBelow = note.y > box.y + box.height;
  const leader = isBelow
    ? [box.x + 8, box.y + box.height, box.x + 8, note.y]
    : [box.x + box.width, box.y + 4, note.x, box.y + 4];
  pen.path({ stroke: theme.noteBorder, width: 1.2 }, (path) => polyline(path, leader));
  pen.rect(note, 3, { fill: theme.note, stroke: theme.noteBorder });
  if (scale < TITLE_SCALE) return;
  note.lines.forEach((line, row) => {
    pen.text(line, note.x + NOTE_PADDING, note.y + 13 + row * (LINE_HEIGHT + 2), BODY, theme.ink, "start");
  });
}
