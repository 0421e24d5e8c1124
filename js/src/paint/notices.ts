import { maximum } from "../graph/collections";
import type { Rect } from "../scene/scene";
import { LINE_HEIGHT, measure, SMALL, wrap } from "../scene/text";
import type { Pen } from "./pen";
import type { Theme } from "./theme";

const MARGIN = 16;
const NARROWEST = 260;

/** Write a page's notices under a picture, and grow `area` to hold them. */
export function addNotices(pen: Pen, notices: string[], area: Rect, theme: Theme): void {
  if (!notices.length) return;
  const room = Math.max(area.width - 2 * MARGIN, NARROWEST);
  const lines = notices.flatMap((notice) => wrap(notice, SMALL, room));
  const growth = Math.max(0, maximum(lines, (line) => measure(line, SMALL)) + 2 * MARGIN - area.width);
  const top = area.y + area.height;
  area.x -= growth / 2;
  area.width += growth;
  area.height += lines.length * LINE_HEIGHT + MARGIN;
  pen.opacity = 1;
  // A drawing that is cut off runs on below its area.
  pen.rect({ ...area, y: top, height: area.y + area.height - top }, 0, { fill: theme.background });
  lines.forEach((line, row) => {
    pen.text(line, area.x + MARGIN, top + (row + 0.8) * LINE_HEIGHT, SMALL, theme.muted, "start");
  });
}
