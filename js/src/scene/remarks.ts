// Where remarks are shown: in a node's face, as signs on the rim of boxes, and in an annex beside the drawing.

import { maximum } from "../graph/collections";
import { counted, shapeText, shortCount, shorten } from "../graph/format";
import type { Model } from "../graph/model";
import { remarksOf } from "../graph/remarks";
import type { Remarks } from "../graph/wire";
import { type Annex, type Box, boundsOf, type CardLine, type Face, type Sign, type Size } from "./scene";
import type { Sheet } from "./sheet";
import { BODY, type Font, HEADING, measure, SMALL, wrap } from "./text";

export const CARD_PADDING = 10;
export const CARD_ROW = 16;
export const FAILURE_COLOR = "#e03e3e";
export const DECISION_COLOR = "#e09400";

const CARD_WIDTH = 320;
const MOST_MESSAGE_ROWS = 6;
const LONGEST_LINE = 44;
const GAP = 18;
const PILL_HEIGHT = 22;
const PILL_GAP = 8;
/** Up to so many idle layers stand one under another. */
const MOST_IN_COLUMN = 4;
const MOST_IDLE_LAYERS = 12;
const NARROWEST_ROW = 460;

/** Have the box of a node say what happened there. */
export function remarkOn(face: Face, model: Model, node: number): void {
  const remarks = remarksOf(model);
  const [pin] = remarks.pinsIn([node]);
  const tinted = (color: string) => (face.tint?.isSolid ? face.tint : { color, isSolid: false });
  if (node === remarks.failed) {
    if (!face.isRecord) face.lines = [face.suffix, operandsText(model, node)].filter(Boolean);
    face.tint = { color: FAILURE_COLOR, isSolid: false };
  } else if (pin?.kind === "gap") {
    face.title = `Gap: ${pin.outcome}`;
    face.isFaint = true;
    face.lines.push(...[pin.code, pin.place].filter(Boolean).map((line) => shorten(line, LONGEST_LINE)));
  } else if (pin) {
    // An operator whose result goes on is still called what it does.
    const isOnlyRead = model.outputs(node).every((value) => !model.consumers(value).length);
    if (isOnlyRead) [face.title, face.tint] = [`Decided: ${pin.outcome}`, tinted(DECISION_COLOR)];
    const lines = isOnlyRead ? [pin.code, pin.place] : [`${pin.outcome} · ${pin.place}`];
    if (isOnlyRead && !face.isRecord) face.lines = [];
    face.lines.push(...lines.filter(Boolean).map((line) => shorten(line, LONGEST_LINE)));
  }
}

/** Their shapes, and their dtypes where those differ. */
function operandsText(model: Model, node: number): string {
  const values = model.operands(node).filter((value) => value >= 0);
  const dtypes = values.map((value) => model.type(value).dtype);
  const texts = values.map((value, at) => `${new Set(dtypes).size > 1 ? dtypes[at] : ""} ${shapeText(model, value)}`);
  return shorten(texts.map((text) => text.trim() || "scalar").join(", "), LONGEST_LINE + 8);
}

/** The annex of a placed drawing, which grows to hold it. */
export function addAnnex(sheet: Sheet, drawing: Size & { boxes: Box[] }): Annex {
  const { model, graph } = sheet.subgraph;
  const { failure, idleLayers } = model.page.remarks;
  const annex: Annex = { signs: signsOf(sheet), card: null, idleLayers: [] };
  const whole = drawing.boxes[0];
  const failed = failure && drawing.boxes[sheet.itemOf[failure.node]];
  let [middle, top, left] = [whole.width / 2, whole.height + GAP, 0];
  if (failed) {
    const lines = cardLines(failure);
    const width = maximum(lines, (line) => measure(line.text, line.font)) + 2 * CARD_PADDING;
    const height = lines.length * CARD_ROW + 2 * CARD_PADDING - 4;
    const [x, y] = [failed.x + failed.width / 2, failed.y + failed.height / 2];
    const isLowest = drawing.boxes.every((box) => box.shape === "frame" || box.y < failed.y + failed.height);
    if (isLowest) {
      const leader = [x, failed.y + failed.height, x, top];
      annex.card = { x: Math.max(0, x - width / 2), y: top, width, height, lines, leader };
    } else {
      left = whole.width + GAP;
      const leader = [failed.x + failed.width, y, left, y];
      annex.card = { x: left, y: Math.max(0, y - height / 2), width, height, lines, leader };
    }
    [middle, top] = [annex.card.x + width / 2, annex.card.y + height + GAP];
  }
  if (graph.name === model.page.main) {
    const texts = idleTexts(idleLayers, failure ? "not reached" : "never called");
    annex.idleLayers = inRows(texts, middle, top, left, Math.max(NARROWEST_ROW, failed ? 0 : whole.width));
  }
  const { x, y, width, height } = boundsOf([whole, ...annex.idleLayers, ...(annex.card ? [annex.card] : [])]);
  for (const size of [drawing, whole, whole.reach]) {
    size.width = Math.max(size.width, x + width);
    size.height = Math.max(size.height, y + height);
  }
  return annex;
}

function signsOf(sheet: Sheet): Sign[] {
  const remarks = remarksOf(sheet.subgraph.model);
  const { failure, pins, frozen } = sheet.subgraph.model.page.remarks;
  const signs: Sign[] = [];
  for (const { index: box, isOpen } of failure || pins.length || frozen.length ? sheet.items : []) {
    if (isOpen) continue;
    const held = sheet.held[box];
    const inside = remarks.pinsIn(held);
    const training = remarks.training(held);
    if (training) signs.push({ box, kind: training, count: 1 });
    if (held.includes(remarks.failed)) signs.push({ box, kind: "failure", count: 1 });
    else if (inside.length) {
      const kind = inside.some((pin) => pin.kind === "decision") ? "decision" : "gap";
      signs.push({ box, kind, count: inside.length });
    }
  }
  return signs;
}

function cardLines({ cause, place, code, message }: NonNullable<Remarks["failure"]>): CardLine[] {
  const lines = (text: string, font: Font, isMuted: boolean) =>
    (text ? text.split("\n").filter((line) => line.trim()) : [])
      .flatMap((line) => wrap(shorten(line, Infinity), font, CARD_WIDTH))
      .map((line): CardLine => ({ text: line, font, isMuted }));
  const said = lines(message, SMALL, true);
  if (said.length > MOST_MESSAGE_ROWS) said.splice(MOST_MESSAGE_ROWS - 1, Infinity, ...lines("…", SMALL, true));
  return [
    ...lines(cause, HEADING, false),
    ...lines(place, cause ? SMALL : HEADING, cause !== ""),
    ...lines(code, BODY, false),
    ...said,
  ];
}

function idleTexts(layers: Remarks["idleLayers"], fate: string): string[] {
  const shown = layers.length > MOST_IDLE_LAYERS ? layers.slice(0, MOST_IDLE_LAYERS - 1) : layers;
  const texts = shown.map(({ path, className, params }) => {
    const kind = Number.isNaN(Number.parseInt(path.slice(path.lastIndexOf(".") + 1), 10)) ? "" : className;
    const size = fate === "never called" && params ? `${shortCount(params)} params` : "";
    return [shorten(path, LONGEST_LINE), shorten(kind, 24), size, fate].filter(Boolean).join(" · ");
  });
  return shown === layers ? texts : [...texts, `${counted(layers.length - shown.length, "more layer")} · ${fate}`];
}

/** Rows of pills, each centred on `middle` as far as `left` allows. */
function inRows(texts: string[], middle: number, top: number, left: number, room: number): Annex["idleLayers"] {
  const rows: { text: string; width: number }[][] = [];
  const widthOf = (row: Pick<Size, "width">[]) => row.reduce((sum, { width }) => sum + width + PILL_GAP, -PILL_GAP);
  for (const text of texts) {
    const [pill, last] = [{ text, width: measure(text, SMALL) + 20 }, rows.at(-1)];
    if (last && texts.length > MOST_IN_COLUMN && widthOf([...last, pill]) <= room) last.push(pill);
    else rows.push([pill]);
  }
  const centre = Math.max(middle, left + maximum(rows, widthOf) / 2);
  return rows.flatMap((row, at) =>
    row.map((pill, column) => ({
      ...pill,
      x: Math.round(centre - widthOf(row) / 2 + widthOf(row.slice(0, column)) + PILL_GAP),
      y: top + at * (PILL_HEIGHT + PILL_GAP),
      height: PILL_HEIGHT,
    })),
  );
}
