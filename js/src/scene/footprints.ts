// The room that each item takes in its level: its box, and the chip, note and labels around it.
// `across` and `along` are the layout's x and y, which a left-to-right drawing swaps.

import { maximum } from "../graph/collections";
import { shapeText } from "../graph/format";
import { isGroup } from "../graph/hierarchy";
import type { Model } from "../graph/model";
import { nodeOfItem } from "../graph/outline";
import { STACK_DEPTH, sizeOf } from "./faces";
import type { Face, Label, Size, Tag } from "./scene";
import { BODY, LINE_HEIGHT, measure, SMALL, TINY, wrap } from "./text";
import type { Line } from "./value-line";
import type { Ports } from "./wiring";

export const CHIP_HEIGHT = 16;
export const NOTE_PADDING = 8;
const NOTE_WIDTH = 200;
const NOTE_GAP = 14;
const LABEL_GAP = 6;
const PORT_SPACING = 10;
/** Outputs are labelled only if all their labels fit in this. */
const WIDEST_LABELS = 300;

export interface Footprint {
  across: number;
  along: number;
  marginAcross: number;
  marginAlong: number;
  /** Null leaves the inputs to the layout. */
  inputOffsets: ArrayLike<number> | null;
  outputOffsets: ArrayLike<number>;
  /** Relative to the box's corner, on the page. A label's `net` is its output port. */
  chip: Tag | null;
  note: Tag | null;
  labels: Label[];
}

export function bareFootprint(
  across: number,
  along: number,
  inputOffsets: ArrayLike<number> | null,
  outputOffsets: ArrayLike<number>,
): Footprint {
  return {
    across,
    along,
    marginAcross: 0,
    marginAlong: 0,
    inputOffsets,
    outputOffsets,
    chip: null,
    note: null,
    labels: [],
  };
}

/** The closed boxes of a list are equally wide. A chip or a note is placed by its box's width, so those stay. */
export function evenWidths(footprints: Footprint[], isHorizontal: boolean): void {
  const side = isHorizontal ? "along" : "across";
  const plain = footprints.filter(({ inputOffsets, chip, note }) => !inputOffsets && !chip && !note);
  const widest = maximum(plain, (footprint) => footprint[side]);
  for (const footprint of plain) footprint[side] = widest;
}

/** A bundle of many values may enter as many boxes. A line belongs to one drawing, so to one level of detail. */
const shapesOfLines = new WeakMap<Line, string>();

/**
 * What is written on each output but the side results. A shape that only repeats the one above it is left
 * out, unless `always`.
 */
export function outputTexts(model: Model, { inputs, outputs }: Ports, always: boolean): string[] {
  const commonShape = ({ values }: Line) => {
    const shapes = new Set(
      values.map((value) => (model.type(value).shape === null && !always ? "" : shapeText(model, value))),
    );
    return shapes.size === 1 ? [...shapes][0] : "";
  };
  const shapeOf = (line: Line) => shapesOfLines.get(line) ?? shapesOfLines.set(line, commonShape(line)).get(line);
  const main = outputs.filter((line) => !line.isAside);
  const arriving = always || main.length !== 1 || !inputs.length ? null : shapeOf(inputs[0]);
  return main.map((line) => {
    const shape = shapeOf(line);
    const isBundle = line.values.length > 1 && isGroup(line.source.members[0]);
    const caption = isBundle ? `${line.values.length} values` : model.page.valueCaptions[line.values[0]];
    return [shape === arriving && !caption ? "" : afterInput(model, line, shape), caption].filter(Boolean).join(" · ");
  });
}

/** What one has to pass in is worth more than what plumbing makes of it. */
function afterInput(model: Model, { source, values, targets }: Line, shape = ""): string {
  const node = nodeOfItem(source);
  if (node < 0 || model.form(node).kind !== "input" || model.producer[values[0]] === node) return shape;
  const own = shapeText(model, model.outputs(node)[0]);
  const isToOperator = [...targets].some((target) => nodeOfItem(target) >= 0);
  return !own || own === shape ? shape : isToOperator && shape ? `${own} → ${shape}` : own;
}

export function closedFootprint(
  face: Face,
  ports: Ports,
  texts: string[],
  chip: string,
  isHorizontal: boolean,
): Footprint {
  const size = sizeOf(face);
  const widths = texts.map((text) => measure(text, SMALL));
  const labelRoom = isHorizontal ? LINE_HEIGHT + 4 : maximum(widths.slice(0, -1), (width) => width) + 2 * LABEL_GAP + 4;
  const isLabelled = texts.some(Boolean) && labelRoom * (texts.length - 1) <= WIDEST_LABELS;
  const chipWidth = chip ? measure(chip, TINY) + 12 : 0;
  const asides = ports.outputs.length - texts.length;
  const plain = isHorizontal ? size.height : size.width;
  const spacing = Math.max(isLabelled ? labelRoom : PORT_SPACING, Math.min(32, plain / (texts.length + 1)));
  const spread = Math.max(0, texts.length - 1) * spacing;
  const asideSpacing = isHorizontal && isLabelled ? labelRoom : PORT_SPACING;
  const inputRoom = face.shape === "junction" ? 0 : (ports.inputs.length + 1) * PORT_SPACING;
  const across = Math.ceil(Math.max(plain, inputRoom, spread + 2 * (asides * asideSpacing + PORT_SPACING)));
  const along = isHorizontal ? Math.max(size.width, chipWidth) : size.height;
  const outputOffsets = ports.outputs.map((_, port) =>
    Math.round((across - spread) / 2 + (port - asides) * (port < asides ? asideSpacing : spacing)),
  );

  const depth = face.isStack ? STACK_DEPTH : 0;
  const footprint = bareFootprint(across, along, null, outputOffsets);
  footprint.marginAcross = footprint.marginAlong = depth;
  if (chip) {
    const [x, y] = isHorizontal ? [(along - chipWidth) / 2, across + 3] : [across + 4, (along - CHIP_HEIGHT) / 2];
    footprint.chip = { x, y, width: chipWidth, height: CHIP_HEIGHT, lines: [chip] };
    footprint.marginAcross = isHorizontal ? CHIP_HEIGHT + 3 : chipWidth + 4;
  }
  if (!isLabelled) return footprint;
  texts.forEach((text, port) => {
    if (!text) return;
    const offset = outputOffsets[asides + port];
    const [x, y] = isHorizontal ? [along + depth + LABEL_GAP, offset - 8] : [offset + LABEL_GAP, along + depth + 9];
    footprint.labels.push({ x, y, text, net: asides + port });
    footprint.marginAlong = Math.max(footprint.marginAlong, depth + (isHorizontal ? widths[port] + LABEL_GAP : 8));
    if (!isHorizontal) footprint.marginAcross = Math.max(footprint.marginAcross, x + widths[port] - across);
  });
  return footprint;
}

/** Put a note beyond all else that lies beside the box. */
export function addNote(footprint: Footprint, text: string, isHorizontal: boolean): void {
  const lines = wrap(text, BODY, NOTE_WIDTH);
  const size: Size = {
    width: maximum(lines, (line) => measure(line, BODY)) + 2 * NOTE_PADDING,
    height: lines.length * (LINE_HEIGHT + 2) + NOTE_PADDING + 2,
  };
  const [across, along] = isHorizontal ? [size.height, size.width] : [size.width, size.height];
  const start = footprint.across + footprint.marginAcross + NOTE_GAP;
  footprint.note = { x: isHorizontal ? 0 : start, y: isHorizontal ? start : 0, ...size, lines };
  footprint.marginAcross += NOTE_GAP + across;
  footprint.marginAlong = Math.max(footprint.marginAlong, along - footprint.along);
}
