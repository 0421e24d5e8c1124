// How the signs on boxes, the card of a failure and the idle layers look.

import { mix } from "../scene/colors";
import { CARD_PADDING, CARD_ROW, DECISION_COLOR, FAILURE_COLOR } from "../scene/remarks";
import { type Annex, type Box, centreOf, overlaps, type Rect, type Scene, type Sign } from "../scene/scene";
import { measure, SMALL, TINY } from "../scene/text";
import { drawBadge, radiusOf, SMALL_TEXT_SCALE, TITLE_SCALE } from "./boxes";
import { type Pen, polyline } from "./pen";
import type { Theme } from "./theme";

export function drawAnnex(pen: Pen, { annex, boxes }: Scene, area: Rect, scale: number, theme: Theme): void {
  if (annex.card) drawCard(pen, annex.card, scale, theme);
  for (const pill of annex.idleLayers) {
    const { x, y } = centreOf(pill);
    pen.rect(pill, 6, { stroke: theme.line, isDashed: true });
    if (scale >= TITLE_SCALE) pen.text(pill.text, x, y, SMALL, theme.muted, "middle");
  }
  for (const sign of annex.signs) {
    const box = boxes[sign.box];
    if (overlaps(box.reach, area) && (scale >= SMALL_TEXT_SCALE || sign.kind === "failure"))
      drawSign(pen, sign, box, scale, theme);
  }
}

function drawCard(pen: Pen, card: NonNullable<Annex["card"]>, scale: number, theme: Theme): void {
  const stroke = mix(theme.background, FAILURE_COLOR, 0.5);
  pen.path({ stroke, isDashed: true }, (path) => polyline(path, card.leader));
  pen.rect(card, 6, { fill: mix(theme.background, FAILURE_COLOR, theme.isDark ? 0.12 : 0.06), stroke });
  if (scale < TITLE_SCALE) return;
  card.lines.forEach(({ text, font, isMuted }, row) => {
    const y = card.y + CARD_PADDING + 6 + row * CARD_ROW;
    pen.text(text, card.x + CARD_PADDING, y, font, isMuted ? theme.muted : theme.ink, "start");
  });
}

function drawSign(pen: Pen, { kind, count }: Sign, box: Box, scale: number, theme: Theme): void {
  const { x, y, width } = box;
  if (kind === "failure") {
    pen.rect(box, radiusOf(box), { stroke: FAILURE_COLOR, width: Math.max(2, 1.5 / scale) });
    if (scale >= TITLE_SCALE) drawBadge(pen, x + 1, y + 1, "!", FAILURE_COLOR, theme);
  } else if (kind === "decision") {
    // A flowchart's diamond, drawn out to hold a number.
    const label = count > 1 ? String(count) : "";
    const [half, flat] = label ? [8, measure(label, TINY) / 2] : [6, 0];
    const [left, right] = [x + 1 - flat, x + 1 + flat];
    const top = [left - half, y + 1, left, y + 1 - half, right, y + 1 - half];
    const bottom = [right + half, y + 1, right, y + 1 + half, left, y + 1 + half, left - half, y + 1];
    pen.path({ fill: DECISION_COLOR, stroke: theme.background }, (path) => polyline(path, [...top, ...bottom]));
    if (label) pen.text(label, x + 1, y + 1, TINY, "#161b26", "middle");
  } else if (kind !== "gap" || box.key) {
    const color = { trainable: theme.status.added, frozen: theme.muted, gap: theme.status.changed }[kind];
    const size = measure(kind, TINY) + 8;
    const tag = { x: kind === "gap" ? x - 4 : x + width - size + 6, y: y - 8, width: size, height: 13 };
    pen.rect(tag, 6.5, { fill: theme.card, stroke: mix(theme.background, color, 0.6) });
    pen.text(kind, tag.x + size / 2, tag.y + 6.2, TINY, color, "middle");
  }
}
