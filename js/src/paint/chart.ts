// The small chart at the foot of a box: a bar for each member of a stack, or the mix of a group's categories.

import { mix } from "../scene/colors";
import { type Chart, chartHeight, type Rect } from "../scene/scene";
import type { Pen } from "./pen";
import { drawTensor } from "./tensor";

const MARGIN = 12;
const FOOT = 5;
const WIDEST_BAR = 14;

export function drawChart(pen: Pen, chart: Chart, box: Rect, { fill, ink }: { fill: string; ink: string }): void {
  if (chart.kind === "tensor") {
    const { width, height } = chart;
    const corner = { x: box.x + (box.width - width) / 2, y: box.y + box.height - height - 8 };
    drawTensor(pen, chart.tensor, { ...corner, width, height }, fill, ink);
    return;
  }
  const height = chartHeight(chart) - FOOT;
  const area = { x: box.x + MARGIN, y: box.y + box.height - FOOT - height, width: box.width - 2 * MARGIN, height };
  if (chart.kind === "mix") {
    const whole = chart.parts.reduce((sum, { weight }) => sum + weight, 0);
    // The least part is still seen.
    const least = Math.min(3, area.width / chart.parts.length);
    let { x } = area;
    for (const { color, weight } of chart.parts) {
      const width = least + ((area.width - least * chart.parts.length) * weight) / whole;
      pen.rect({ x, y: area.y, width, height }, 0, { fill: color });
      x += width;
    }
    return;
  }
  const pitch = Math.min(WIDEST_BAR, area.width / chart.bars.length);
  const left = area.x + (area.width - pitch * chart.bars.length) / 2;
  chart.bars.forEach((bar, index) => {
    if (!bar) return;
    const tall = bar.height * (height - 2);
    const rect = { x: left + (index + 0.12) * pitch, y: area.y + height - tall, width: 0.76 * pitch, height: tall };
    pen.rect(rect, Math.min(1.5, pitch / 4), { fill: mix(fill, ink, bar.isExtreme ? 1 : 0.45) });
  });
}
