// Draws the part of a scene that lies in an area, with less detail the smaller it is.

import { groupBy } from "../graph/collections";
import { type Hit, outerOf, visitBoxes } from "../scene/queries";
import { type Box, inflated, overlaps, type Rect, type Scene, type Wire } from "../scene/scene";
import { SMALL } from "../scene/text";
import {
  colorsOf,
  drawBadge,
  drawBox,
  drawChip,
  drawFrame,
  drawFrameTitle,
  drawNote,
  radiusOf,
  SMALL_TEXT_SCALE,
  TITLE_SCALE,
} from "./boxes";
import { drawButtons, drawCallout, drawHeader, drawTie } from "./callouts";
import type { Emphasis } from "./emphasis";
import type { Pen } from "./pen";
import { drawAnnex } from "./remarks";
import type { Theme } from "./theme";
import { drawWires } from "./wires";

/** Boxes on their way from where they were in the scene before. The rest fade in. */
export interface Motion {
  origins: Map<number, Rect>;
  progress: number;
}

export interface Look {
  theme: Theme;
  emphasis: Emphasis;
  hover?: Hit | null;
  motion?: Motion | null;
}

/** In pixels on the screen: a frame smaller than this is drawn as a block, and a box thinner than this as a dab. */
const SMALLEST_OPEN_FRAME = 28;
const SMALLEST_OUTLINED_BOX = 4;
const LANDMARK_SPACING = 20;
const DIMMED = 0.22;

interface Visible {
  frames: number[];
  boxes: number[];
  dabs: number[];
  wires: number[];
}

export function drawScene(pen: Pen, scene: Scene, area: Rect, scale: number, look: Look): void {
  const { theme, emphasis, hover, motion } = look;
  const visible = cull(scene, area, scale);
  const fade = motion?.progress ?? 1;
  const rectOf = (index: number) => between(motion?.origins.get(index), scene.boxes[index], fade);
  const opacityOf = (index: number) => (motion && !motion.origins.has(index) ? fade : 1);

  const depths = new Map([[0, -1]]);
  for (const index of visible.frames) {
    depths.set(index, (depths.get(scene.boxes[index].parent) as number) + 1);
    pen.opacity = opacityOf(index);
    if (scene.boxes[index].callout) drawCallout(pen, scene.boxes[index], rectOf(index), theme);
    else drawFrame(pen, scene.boxes[index], rectOf(index), depths.get(index) as number, theme);
  }
  for (const index of scene.panels) drawTie(pen, scene, scene.boxes[index], area, theme, fade * fade);
  for (const index of visible.frames) {
    const box = scene.boxes[index];
    pen.opacity = opacityOf(index);
    if (!box.callout) drawFrameTitle(pen, box, rectOf(index), scale, theme);
    else
      drawHeader(
        pen,
        box,
        rectOf(index),
        scale,
        theme,
        hover?.part !== "wire" && hover?.box === index ? hover.part : null,
      );
    if (box.callout && scale >= SMALL_TEXT_SCALE) drawSurroundings(pen, scene, index, look);
  }
  drawLines(pen, scene, visible.wires, scale, look, fade * fade);
  for (const index of visible.dabs) {
    const box = scene.boxes[index];
    pen.opacity = emphasis.traced?.has(index) === false ? DIMMED : 1;
    const fill = box.status
      ? theme.status[box.status]
      : box.shape === "frame"
        ? theme.border
        : colorsOf(box, theme).stroke;
    pen.rect({ ...box, width: Math.max(box.width, 1 / scale), height: Math.max(box.height, 1 / scale) }, 0, { fill });
  }
  for (const index of visible.boxes) {
    const dimming = emphasis.traced?.has(index) === false ? DIMMED : 1;
    pen.opacity = opacityOf(index) * dimming;
    drawBox(pen, scene.boxes[index], rectOf(index), scale, theme);
    pen.opacity = fade * fade * dimming;
    if (scale >= SMALL_TEXT_SCALE) drawSurroundings(pen, scene, index, look);
  }
  pen.opacity = fade;
  for (const index of [...visible.frames, ...visible.boxes]) {
    const box = scene.boxes[index];
    if (box.note) drawNote(pen, box, box.note, scale, theme);
  }
  drawAnnex(pen, scene, area, scale, look.theme);
  if (scale < TITLE_SCALE && !scene.isHorizontal) drawLandmarks(pen, scene, visible, area, scale, theme);
  drawMarks(pen, scene, area, scale, look);
  pen.opacity = 1;
}

function between(from: Rect | undefined, to: Rect, progress: number): Rect {
  if (!from) return to;
  const part = (key: keyof Rect) => from[key] + (to[key] - from[key]) * progress;
  return { x: part("x"), y: part("y"), width: part("width"), height: part("height") };
}

/** Tells whether a shape is the first to cover its pixels. Far out, thousands fall on the same few. */
function pixelFilter(area: Rect, scale: number): (x: number, y: number, width: number, height: number) => boolean {
  const seen = new Set<number>();
  const cell = (length: number) => Math.max(0, Math.min(4095, Math.round((length * scale) / 2)));
  return (x, y, width, height) => {
    const [left, top] = [x - area.x, y - area.y];
    const key = ((cell(left) * 4096 + cell(top)) * 4096 + cell(left + width)) * 4096 + cell(top + height);
    return seen.size < seen.add(key).size;
  };
}

function cull(scene: Scene, area: Rect, scale: number): Visible {
  const visible: Visible = { frames: [], boxes: [], dabs: [], wires: [] };
  const isFar = scale * 26 < SMALLEST_OUTLINED_BOX;
  const [isNewDab, isNewWire] = [pixelFilter(area, scale), pixelFilter(area, scale)];
  visitBoxes(scene, area, (box, index) => {
    const isOpen =
      box.shape === "frame" && (!index || !isFar || Math.max(box.width, box.height) * scale >= SMALLEST_OPEN_FRAME);
    if (!isOpen) {
      if (!isFar) visible.boxes.push(index);
      else if (isNewDab(box.x, box.y, box.width, box.height)) visible.dabs.push(index);
      return false;
    }
    if (index) visible.frames.push(index);
    const local = inflated({ ...area, x: area.x - box.x, y: area.y - box.y }, 8);
    for (let at = box.firstWire; at < box.endWire; at++) {
      const { bounds } = scene.wires[at].route;
      if (!overlaps(bounds, local)) continue;
      const isSeen =
        !isFar ||
        ((bounds.width + bounds.height) * scale > 1.5 &&
          isNewWire(box.x + bounds.x, box.y + bounds.y, bounds.width, bounds.height));
      if (isSeen) visible.wires.push(at);
    }
    return true;
  });
  return visible;
}

function drawLines(pen: Pen, scene: Scene, indices: number[], scale: number, look: Look, opacity: number): void {
  const { theme, emphasis, hover } = look;
  const wires = (chosen: number[]) => chosen.map((index) => scene.wires[index]);
  pen.opacity = opacity * (emphasis.traced ? DIMMED : 1);
  for (const alike of groupBy(wires(indices), (wire) => wire.status ?? wire.isBack).values()) {
    const [{ status, isBack }] = alike;
    const stroke = status ? theme.status[status] : isBack ? theme.muted : theme.line;
    drawWires(
      pen,
      scene,
      alike,
      { stroke, width: status ? 1.6 : 1, isDashed: isBack || status === "removed" },
      scale,
      "unshared",
    );
  }
  pen.opacity = opacity;
  const hoveredNet = hover?.part === "wire" ? hover.net : -1;
  const lit = wires(indices.filter((index) => emphasis.litWires.has(index) || scene.wires[index].net === hoveredNet));
  for (const [isDashed, alike] of groupBy(lit, (wire: Wire) => wire.isBack || wire.status === "removed")) {
    drawWires(pen, scene, alike, { stroke: theme.accent, width: 1.8, isDashed }, scale, "points");
  }
}

/** Where titles are too small to read, the outermost groups that start in sight are named in the margin. */
function drawLandmarks(
  pen: Pen,
  scene: Scene,
  { frames, dabs }: Visible,
  area: Rect,
  scale: number,
  theme: Theme,
): void {
  const groups = [...frames, ...dabs]
    .map((index) => scene.boxes[index])
    .filter((box) => box.shape === "frame" && box.y >= area.y);
  let free = area.y;
  for (const box of groups.sort((a, b) => a.y - b.y)) {
    if (box.y < free) continue;
    pen.landmark?.(box.title, 0, box.y, theme.muted);
    free = box.y + Math.max(box.height < area.height ? box.height : 0, LANDMARK_SPACING / scale);
  }
}

function drawSurroundings(pen: Pen, scene: Scene, index: number, { theme, emphasis, hover }: Look): void {
  const box = scene.boxes[index];
  if (box.chip) drawChip(pen, box.chip, hover?.part === "chip" && hover.box === index, theme);
  for (const { text, x, y, net } of box.labels) {
    const isLit = emphasis.selected.has(index) || (hover?.part === "wire" && hover.net === net);
    pen.text(text, x, y, SMALL, isLit ? theme.accent : theme.muted, "start");
  }
}

/** Rings are drawn at any scale, so that a hit can be found from far away. */
function drawMarks(pen: Pen, scene: Scene, area: Rect, scale: number, { theme, emphasis, hover }: Look): void {
  const ringAround = (
    indices: Iterable<number>,
    gap: number,
    stroke: string,
    width: number,
    isDashed = false,
  ): number[] => {
    const isNew = pixelFilter(area, scale);
    const isSeen = (box: Box) => overlaps(box.reach, area) && isNew(box.x, box.y, box.width, box.height);
    const seen = [...indices].filter((index) => isSeen(scene.boxes[index]));
    for (const box of seen.map((index) => scene.boxes[index]))
      pen.rect(inflated(box, Math.max(gap, 1.5 / scale)), radiusOf(box) + gap, { stroke, width, isDashed });
    return seen;
  };
  if (hover?.part === "box" || hover?.part === "toggle" || hover?.part === "beside") {
    ringAround([hover.box], 0, theme.accent, 1.2);
    const box = scene.boxes[hover.box];
    if (box.shape === "group" && scale >= SMALL_TEXT_SCALE) drawButtons(pen, box, hover.part === "beside", theme);
  }
  const hitBoxes = ringAround(emphasis.hits.keys(), 1.5, theme.hit, 3);
  const isOfSelected = (panel: number) => {
    const anchor = outerOf(scene, panel);
    return emphasis.selected.has(anchor) && !scene.boxes[anchor].isStack;
  };
  ringAround(scene.panels.filter(isOfSelected), 3, theme.accent, 2);
  ringAround(emphasis.holding, 3, theme.accent, 1.5, true);
  ringAround(emphasis.selected, 3, theme.accent, 2);
  if (scale < SMALL_TEXT_SCALE) return;
  for (const index of hitBoxes) {
    const [box, count] = [scene.boxes[index], emphasis.hits.get(index) ?? 0];
    if (box.shape !== "frame" && (box.key || count > 1))
      drawBadge(pen, box.x + box.width - 2, box.y, String(count), theme.hit, theme);
  }
}
