// A scene as an SVG document: all of it, or what a viewport first shows of it.

import { shorten } from "../graph/format";
import type { WirePage } from "../graph/wire";
import { firstView, visibleArea } from "../scene/camera";
import { inflated, type Rect, type Scene, type Size } from "../scene/scene";
import { FONT_FAMILY } from "../scene/text";
import { drawScene, type Look } from "./draw";
import { drawLegend, legendSize } from "./legend";
import { addNotices } from "./notices";
import { escapeMarkup, rounded, SvgPen } from "./svg-pen";

export interface Picture extends Size {
  svg: string;
}

const MARGIN = 16;
/** Up to this much larger than the viewport, a drawing is shown whole and not cut off. */
const TOLERATED_OVERFLOW = 1.6;

export function pictureOf(scene: Scene, { title, remarks }: WirePage, look: Look, viewport?: Size): Picture {
  const whole = inflated(scene.boxes[0], MARGIN);
  const camera = viewport && firstView(scene, viewport);
  const scale = camera?.scale ?? 1;
  const seen = camera ? visibleArea(camera, viewport) : whole;
  const area: Rect = { ...whole };
  if (whole.width > seen.width * TOLERATED_OVERFLOW) [area.x, area.width] = [seen.x, seen.width];
  if (whole.height > seen.height * TOLERATED_OVERFLOW) [area.y, area.height] = [seen.y, seen.height];

  const pen = new SvgPen();
  drawScene(pen, scene, area, 1, look);
  if (scene.legend) {
    const size = legendSize(scene.legend);
    const beside = {
      x: area.x + area.width,
      y: area.y,
      width: size.width + MARGIN,
      height: Math.max(area.height, size.height + 2 * MARGIN),
    };
    pen.rect(beside, 0, { fill: look.theme.background });
    drawLegend(pen, scene.legend, { x: beside.x, y: beside.y + MARGIN }, look.theme);
    [area.width, area.height] = [area.width + beside.width, beside.height];
  }
  addNotices(pen, remarks.notices, area, look.theme);
  const background = new SvgPen();
  background.rect(area, 0, { fill: look.theme.background });
  const [width, height] = [Math.ceil(area.width * scale), Math.ceil(area.height * scale)];
  const viewBox = [area.x, area.y, area.width, area.height].map(rounded).join(" ");
  const svg = [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="${viewBox}" font-family="${FONT_FAMILY}">`,
    `<title>${escapeMarkup(shorten(title, 200))}</title>`,
    ...background.elements,
    ...pen.elements,
    "</svg>\n",
  ].join("\n");
  return { svg, width, height };
}
