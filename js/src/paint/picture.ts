// A scene as an SVG document: at its own size, filling a frame, or as a notebook's preview.

import { shorten } from "../graph/format";
import type { WirePage } from "../graph/wire";
import { firstView, visibleArea } from "../scene/camera";
import { inflated, type Legend, type Rect, type Scene, type Size } from "../scene/scene";
import { FONT_FAMILY } from "../scene/text";
import { drawScene, type Look } from "./draw";
import { drawLegend, legendSize } from "./legend";
import { addNotices } from "./notices";
import type { Pen } from "./pen";
import { escapeMarkup, rounded, SvgPen } from "./svg-pen";
import type { Theme } from "./theme";

export interface Picture extends Size {
  /** With no font in it: see `withFont`. */
  svg: string;
  /** The share of the picture that the figure takes, with its margin. */
  fill: number;
}

/** At most one of these. */
export interface Framing {
  /** The figure is scaled to fill this, and centred. */
  size?: Size;
  /** The figure is scaled to this width if it can then be read. If not, it is cut to what the view first shows. */
  viewport?: Size;
}

const MARGIN = 16;
const LEAST_PREVIEW_SCALE = 0.45;
const TALLEST_PREVIEW = 1500;
/** A side up to this much longer than the viewport's is not cut off. */
const TOLERATED_OVERFLOW = 1.6;

export function pictureOf(scene: Scene, page: WirePage, look: Look, { size, viewport }: Framing = {}): Picture {
  const whole = inflated(scene.boxes[0], MARGIN);
  const { area, scale } = viewport ? previewed(scene, whole, viewport) : { area: whole, scale: 1 };
  const pen = new SvgPen();
  drawScene(pen, scene, area, 1, look);
  if (scene.legend) addLegend(pen, scene.legend, area, look.theme, size);
  addNotices(pen, page.remarks.notices, area, look.theme);

  const seen = size ? widenedTo(size, area) : area;
  const { width, height } = size ?? { width: Math.ceil(area.width * scale), height: Math.ceil(area.height * scale) };
  const background = new SvgPen();
  background.rect(seen, 0, { fill: look.theme.background });
  const viewBox = [seen.x, seen.y, seen.width, seen.height].map(rounded).join(" ");
  const svg = [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="${viewBox}" class="opscope-figure" font-family="${FONT_FAMILY}">`,
    `<title>${escapeMarkup(shorten(page.title, 200))}</title>`,
    ...background.elements,
    ...pen.elements,
    "</svg>\n",
  ].join("\n");
  return { svg, width, height, fill: (area.width * area.height) / (seen.width * seen.height) };
}

function previewed(scene: Scene, whole: Rect, viewport: Size): { area: Rect; scale: number } {
  const scale = Math.min(1, viewport.width / whole.width);
  const tallest = Math.max(TALLEST_PREVIEW, viewport.height);
  if (scale >= LEAST_PREVIEW_SCALE && whole.height * scale <= tallest) return { area: whole, scale };
  const camera = firstView(scene, viewport);
  const seen = visibleArea(camera, viewport);
  const area = { ...whole };
  if (whole.width > seen.width * TOLERATED_OVERFLOW) [area.x, area.width] = [seen.x, seen.width];
  if (whole.height > seen.height * TOLERATED_OVERFLOW) [area.y, area.height] = [seen.y, seen.height];
  return { area, scale: camera.scale };
}

/** Grows `area` to hold the legend: at the right, or below where that leaves the figure larger in its frame. */
function addLegend(pen: Pen, legend: Legend, area: Rect, theme: Theme, frame?: Size): void {
  const { width, height } = legendSize(legend);
  const beside = { width: area.width + width + MARGIN, height: Math.max(area.height, height + 2 * MARGIN) };
  const below = { width: Math.max(area.width, width + 2 * MARGIN), height: area.height + height + MARGIN };
  if (frame && scaleInto(frame, below) > scaleInto(frame, beside)) {
    drawLegend(pen, legend, { x: area.x + MARGIN, y: area.y + area.height }, theme);
    Object.assign(area, below);
    return;
  }
  const x = area.x + area.width;
  // A drawing that is cut off runs on beyond its area.
  pen.rect({ x, y: area.y, width: width + MARGIN, height: beside.height }, 0, { fill: theme.background });
  drawLegend(pen, legend, { x, y: area.y + MARGIN }, theme);
  Object.assign(area, beside);
}

function scaleInto(frame: Size, { width, height }: Size): number {
  return Math.min(frame.width / width, frame.height / height);
}

/** The smallest rectangle of the frame's shape that has `area` at its centre. */
function widenedTo(frame: Size, area: Rect): Rect {
  const scale = scaleInto(frame, area);
  const [width, height] = [frame.width / scale, frame.height / scale];
  return { x: area.x - (width - area.width) / 2, y: area.y - (height - area.height) / 2, width, height };
}
