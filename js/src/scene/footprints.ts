// The room that each item takes in its level: its box, and the chip, note and labels around it.
// `across` and `along` are the layout's x and y, which a left-to-right drawing swaps.

import { maximum } from "../graph/collections";
import { shapeText } from "../graph/format";
import type { Model } from "../graph/model";
import { STACK_DEPTH, sizeOf } from "./faces";
import type { Face, Label, Size, Tag } from "./scene";
import { BODY, LINE_HEIGHT, measure, SMALL, TINY, wrap } from "./text";
import type { Line, Ports } from "./wiring";

export const CHIP_HEIGHT = 16;
export const NOTE_PADDING = 8;
const NOTE_WIDTH = 200;
const NOTE_GAP = 14;
const LABEL_GAP = 6;
const PORT_SPACING = 10;
/** Outputs are labelled only if all their labels fit in this. */
const WIDEST_LABELS = 420;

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

/** What is written on each output. A shape that only repeats the one above it is left out, unless `always`. */
export function outputTexts(model: Model, { inputs, outputs }: Ports, always: boolean): string[] {
  const shapeOf = ({ values }: Line) => {
    const shapes = new Set(values.map((value) => shapeText(model, value)));
    return shapes.size === 1 ? [...shapes][0] : "";
  };
  const arriving = always || outputs.length !== 1 || !inputs.length ? null : shapeOf(inputs[0]);
  return outputs.map((line) => {
    const shape = shapeOf(line);
    const caption = line.values.length > 1 ? `${line.values.length} values` : model.page.valueCaptions[line.values[0]];
    return [shape === arriving && !caption ? "" : shape, caption].filter(Boolean).join(" · ");
  });
}

export function closedFootprint(
  face: Face,
  inputs: number,
  texts: string[],
  chip: string,
  isHorizontal: boolean,
): Footprint {
  const size = sizeOf(face);
  const widths = texts.map((text) => measure(text, SMALL));
  const labelRoom = isHorizontal ? LINE_HEIGHT + 4 : maximum(widths, (width) => width) + 2 * LABEL_GAP + 4;
  const isLabelled = texts.some(Boolean) && (texts.length === 1 || labelRoom * texts.length <= WIDEST_LABELS);
  const chipWidth = chip ? measure(chip, TINY) + 12 : 0;
  const portsRoom = Math.max(
    (Math.max(inputs, texts.length) + 1) * PORT_SPACING,
    isLabelled ? (texts.length - 1) * labelRoom + 40 : 0,
  );
  const across = Math.max(isHorizontal ? size.height : size.width, portsRoom);
  const along = isHorizontal ? Math.max(size.width, chipWidth) : size.height;
  const spacing = Math.max(isLabelled ? labelRoom : 0, Math.min(32, across / (texts.length + 1)));
  const outputOffsets = texts.map((_, port) => Math.round(across / 2 + (port - (texts.length - 1) / 2) * spacing));

  const depth = face.isStack ? STACK_DEPTH : 0;
  const footprint: Footprint = {
    across,
    along,
    marginAcross: depth,
    marginAlong: depth,
    inputOffsets: null,
    outputOffsets,
    chip: null,
    note: null,
    labels: [],
  };
  if (chip) {
    const [x, y] = isHorizontal ? [(along - chipWidth) / 2, across + 3] : [across + 4, (along - CHIP_HEIGHT) / 2];
    footprint.chip = { x, y, width: chipWidth, height: CHIP_HEIGHT, lines: [chip] };
    footprint.marginAcross = isHorizontal ? CHIP_HEIGHT + 3 : chipWidth + 4;
  }
  if (!isLabelled) return footprint;
  texts.forEach((text, port) => {
    if (!text) return;
    const offset = outputOffsets[port];
    const [x, y] = isHorizontal ? [along + depth + LABEL_GAP, offset - 8] : [offset + LABEL_GAP, along + depth + 10];
    footprint.labels.push({ x, y, text, net: port });
    footprint.marginAlong = Math.max(footprint.marginAlong, depth + (isHorizontal ? widths[port] + LABEL_GAP : 10));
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
