// Lays out the inside of one open item. Identical levels share one result, within a scene and between scenes.

import { getOrCreate, range } from "../graph/collections";
import { layoutLevel } from "../layout";
import type { Frame, Level, LevelLayout } from "../layout/level";
import { FRAME_HEADER, ICON_ROOM, titleFont, titleWidth } from "./faces";
import type { Footprint } from "./footprints";
import { routesOf } from "./routes";
import type { Face, Label, Route, Size } from "./scene";
import { measure } from "./text";
import type { Piece, Ports } from "./wiring";

export interface Occupant {
  footprint: Footprint;
  inputs: number;
  hasFreeInputOrder: boolean;
  /** A small round box, which lines may enter from the side. */
  isJunction?: boolean;
}

export interface Arrangement {
  layout: LevelLayout;
  routes: Route[];
}

const FRAME_PADDING = 14;
const MOST_CACHED_BOXES = 300_000;

export function frameFor(face: Face, { inputs, outputs }: Ports, isHorizontal: boolean): Frame {
  // Rounded up, so that `layers.7` and `layers.17` mostly share a layout.
  const roomFor = (width: number) => 16 * Math.ceil((ICON_ROOM + width + 8) / 16);
  const [title, whole] = [
    face.hasCaption ? titleWidth(face) : measure(face.title, titleFont(face)),
    titleWidth(face),
  ].map(roomFor);
  const ends = { entries: inputs.length, exits: outputs.length };
  const padding = { top: FRAME_PADDING, right: FRAME_PADDING, bottom: FRAME_PADDING, left: FRAME_PADDING };
  return isHorizontal
    ? {
        ...ends,
        padding: { ...padding, left: FRAME_HEADER + 2 },
        titleWidth: FRAME_HEADER,
        minWidth: 0,
        minHeight: whole,
      }
    : { ...ends, padding: { ...padding, top: FRAME_HEADER - 2 }, titleWidth: title, minWidth: title, minHeight: 0 };
}

export class Arranger {
  private readonly cache = new Map<string, Arrangement>();
  private cachedBoxes = 0;

  /** With a `room`, the level takes whichever shape fits that best. It may still overflow. */
  arrange(
    occupants: Occupant[],
    pieces: Piece[],
    frame: Frame | null,
    isHorizontal: boolean,
    _room?: Size,
  ): Arrangement {
    const level = levelOf(occupants, pieces, frame, isHorizontal ? 30 : 20);
    const drawnWhole = pieces.map((piece) => piece.isBack || piece.status !== null);
    const key = [isHorizontal, JSON.stringify(frame), drawnWhole.map(Number), ...Object.values(level)].join(";");
    if (this.cachedBoxes > MOST_CACHED_BOXES) {
      this.cache.clear();
      this.cachedBoxes = 0;
    }
    return getOrCreate(this.cache, key, () => {
      this.cachedBoxes += occupants.length;
      const layout = layoutLevel(level);
      return { layout, routes: routesOf(level, layout, drawnWhole, isHorizontal) };
    });
  }
}

/** The labels of the occupant at `position`, relative to its corner. They follow its lines. */
export function labelsOf(_arrangement: Arrangement, _position: number, footprint: Footprint): Label[] {
  return footprint.labels;
}

function levelOf(occupants: Occupant[], pieces: Piece[], frame: Frame | null, rowGap: number): Level {
  const sizes = (read: (footprint: Footprint) => number) =>
    new Float64Array(occupants.map(({ footprint }) => read(footprint)));
  const ends = (read: (piece: Piece) => number) => new Int32Array(pieces.map(read));
  const [firstInput, firstOutput] = range(0, 2).map(() => new Int32Array(occupants.length + 1));
  occupants.forEach(({ footprint, inputs }, box) => {
    firstInput[box + 1] = firstInput[box] + inputs;
    firstOutput[box + 1] = firstOutput[box] + footprint.outputOffsets.length;
  });
  const inputOffset = new Float64Array(firstInput[occupants.length]).fill(Number.NaN);
  const outputOffset = new Float64Array(firstOutput[occupants.length]);
  occupants.forEach(({ footprint }, box) => {
    if (footprint.inputOffsets) inputOffset.set(footprint.inputOffsets, firstInput[box]);
    outputOffset.set(footprint.outputOffsets, firstOutput[box]);
  });
  return {
    width: sizes((footprint) => footprint.across),
    height: sizes((footprint) => footprint.along),
    marginRight: sizes((footprint) => footprint.marginAcross),
    marginBottom: sizes((footprint) => footprint.marginAlong),
    freeInputOrder: new Uint8Array(occupants.map((occupant) => Number(occupant.hasFreeInputOrder))),
    firstInput,
    inputOffset,
    firstOutput,
    outputOffset,
    sourceBox: ends((piece) => piece.sourceBox),
    sourcePort: ends((piece) => piece.sourcePort),
    targetBox: ends((piece) => piece.targetBox),
    targetPort: ends((piece) => piece.targetPort),
    isBroadcast: new Uint8Array(pieces.map((piece) => Number(piece.line.isBroadcast))),
    rowGap,
    frame,
  };
}
