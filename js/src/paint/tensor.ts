// The colours of a tensor's cells, and its picture inside a box.

import { shorten } from "../graph/format";
import type { WirePicture, WireTensor } from "../graph/tensor-wire";
import { cellOf } from "../graph/tensors";
import { along, mix, NOT_A_NUMBER } from "../scene/colors";
import { CLASS_ROW, PINNED_CLASSES, TILE_GAP, tilingOf } from "../scene/pins";
import type { Rect } from "../scene/scene";
import { SMALL } from "../scene/text";
import type { Pen } from "./pen";

// The same in both themes, as a picture on paper is: zero is light, positive blue and negative orange.
const ZERO = "#f3f5fa";
const POSITIVE = [ZERO, "#8fa8d8", "#3558a8", "#14275c"];
const NEGATIVE = [ZERO, "#f3b67c", "#cf6a1e", "#7a3208"];
const MASKED = "#c4c8d0";
const MOST_CELLS_ACROSS = 56;
// Each cell reaches under the next, or a hairline would show between them.
const OVERHANG = 0.4;

/** An image's planes are its red, green and blue, or its grey. */
export function cellColor({ kind, planes }: WirePicture, plane: number, at: number): string {
  const cells = (kind === "image" ? planes : [planes[plane]]).map((each) => cellOf(each, at));
  const [cell] = cells;
  if (cells.includes("fault")) return NOT_A_NUMBER;
  if (typeof cell !== "number" || cells.includes("masked")) return MASKED;
  if (kind === "image") {
    const bytes = [0, 1, 2].map((channel) => Math.round(255 * (cells[channel % cells.length] as number)));
    return `#${bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("")}`;
  }
  const signed = planes[plane].low < 0 ? 2 * cell - 1 : cell;
  return along(signed < 0 ? NEGATIVE : POSITIVE, Math.abs(signed));
}

export function shareText(share: number): string {
  return share > 0.999 || share < 0.001 ? `${share < 0.5 ? "<0.1" : ">99.9"} %` : `${(100 * share).toFixed(1)} %`;
}

export function drawTensor(pen: Pen, tensor: WireTensor, area: Rect, fill: string, ink: string): void {
  const tiling = tilingOf(tensor);
  if (tiling) {
    const { count, across, tile } = tiling;
    for (let plane = 0; plane < count; plane++) {
      const x = area.x + (plane % across) * (tile.width + TILE_GAP);
      const y = area.y + Math.floor(plane / across) * (tile.height + TILE_GAP);
      drawPlane(pen, tensor.picture as WirePicture, plane, { x, y, ...tile });
      pen.rect({ x, y, ...tile }, 0, { stroke: mix(fill, ink, 0.3), width: 0.5 });
    }
  } else if (tensor.top?.length) {
    tensor.top.slice(0, PINNED_CLASSES).forEach(({ label, share }, row) => {
      const y = area.y + row * CLASS_ROW;
      const bar = { x: area.x, y, width: Math.max(1, share * area.width), height: CLASS_ROW - 2 };
      pen.rect(bar, 2, { fill: mix(fill, ink, 0.18) });
      pen.text(shorten(label, 17), area.x + 3, y + 6.5, SMALL, ink, "start");
      pen.text(shareText(share), area.x + area.width - 3, y + 6.5, SMALL, ink, "end");
    });
  } else {
    const bars = tensor.histogram ?? [];
    const pitch = area.width / bars.length;
    bars.forEach((bar, at) => {
      const height = bar && Math.max(1, (bar / 99) * area.height);
      const rect = { x: area.x + at * pitch, y: area.y + area.height - height, width: pitch - 1, height };
      if (bar) pen.rect(rect, 0, { fill: mix(fill, ink, 0.6) });
    });
  }
}

/** Cells of one colour in a row are one rectangle, as every pen has rectangles and not all have images. */
function drawPlane(pen: Pen, picture: WirePicture, plane: number, { x, y, width, height }: Rect): void {
  const step = Math.ceil(Math.max(picture.rows, picture.columns) / MOST_CELLS_ACROSS);
  const [rows, columns] = [picture.rows, picture.columns].map((size) => Math.ceil(size / step));
  const [wide, tall] = [width / columns, height / rows];
  for (const [row, runs] of runsOf(picture, plane, step).entries()) {
    for (const { start, end, fill } of runs) {
      const rect = { x: x + start * wide, y: y + row * tall, width: (end - start) * wide, height: tall };
      if (end < columns) rect.width += OVERHANG;
      if (row < rows - 1) rect.height += OVERHANG;
      pen.rect(rect, 0, { fill });
    }
  }
}

interface Run {
  start: number;
  end: number;
  fill: string;
}

// Every frame draws them again.
const knownRuns = new WeakMap<object, Run[][]>();

function runsOf(picture: WirePicture, plane: number, step: number): Run[][] {
  const rows = knownRuns.get(picture.planes[plane]) ?? [];
  if (rows.length) return rows;
  for (let row = 0; row < picture.rows; row += step) {
    const runs: Run[] = [];
    for (let column = 0; column * step < picture.columns; column++) {
      const fill = cellColor(picture, plane, row * picture.columns + column * step);
      const last = runs[runs.length - 1];
      if (last?.fill === fill) last.end++;
      else runs.push({ start: column, end: column + 1, fill });
    }
    rows.push(runs);
  }
  knownRuns.set(picture.planes[plane], rows);
  return rows;
}
