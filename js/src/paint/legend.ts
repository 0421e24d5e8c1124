import { maximum } from "../graph/collections";
import { along, INFINITE, mix, NOT_A_NUMBER } from "../scene/colors";
import type { Legend, Point, Size } from "../scene/scene";
import { HEADING, measure, SMALL } from "../scene/text";
import type { Pen } from "./pen";
import type { Theme } from "./theme";

const PADDING = 10;
const ROW = 17;
const RAMP_STEPS = 32;

export function legendSize({ title, swatches, ramp }: Legend): Size {
  const widest = Math.max(
    measure(title, HEADING),
    ramp ? 140 : 0,
    maximum(swatches, ([label]) => 18 + measure(label, SMALL)),
  );
  return { width: widest + 2 * PADDING, height: 2 * PADDING + ROW * (1 + swatches.length + (ramp ? 2 : 0)) - 6 };
}

export function drawLegend(pen: Pen, legend: Legend, { x, y }: Point, theme: Theme): void {
  const size = legendSize(legend);
  const [left, width] = [x + PADDING, size.width - 2 * PADDING];
  const middleOf = (row: number) => y + PADDING + 5 + row * ROW;
  pen.rect({ x, y, ...size }, 8, { fill: theme.card, stroke: theme.border });
  pen.text(legend.title, left, middleOf(0), HEADING, theme.ink, "start");
  legend.swatches.forEach(([label, color], index) => {
    const row = index + (legend.ramp ? 2 : 0);
    const swatch = { x: left, y: middleOf(row + 1) - 5, width: 12, height: 11 };
    const isSolid = color === NOT_A_NUMBER || color === INFINITE;
    if (color) pen.rect(swatch, 3, { fill: isSolid ? color : mix(theme.background, color, 0.3), stroke: color });
    pen.text(label, left + (color ? 18 : 0), middleOf(row + 1), SMALL, theme.muted, "start");
  });
  if (!legend.ramp) return;
  for (let step = 0; step < RAMP_STEPS; step++) {
    // Each step runs to the end and the next covers it, which leaves no seams.
    const start = (width * step) / RAMP_STEPS;
    const fill = along(theme.isDark ? legend.ramp.inDark : legend.ramp.colors, step / (RAMP_STEPS - 1));
    pen.rect({ x: left + start, y: middleOf(1) - 4, width: width - start, height: 10 }, 0, { fill });
  }
  pen.text(legend.ramp.low, left, middleOf(2), SMALL, theme.muted, "start");
  pen.text(legend.ramp.high, left + width, middleOf(2), SMALL, theme.muted, "end");
}
