// Lays out the inside of one open item. Identical levels share one result, within a scene and between scenes.

import { getOrCreate, maximum, range } from "../graph/collections";
import { layoutLevel } from "../layout";
import { layOutInventory } from "../layout/inventory";
import { FRAME, type Frame, type Level, type LevelLayout } from "../layout/level";
import { fitLevel, MOST_BOXES_TO_FIT } from "../layout/shapes";
import { inletOf, sidePaths } from "../layout/shapes/inlets";
import type { Leeway, Resolution } from "../layout/shapes/leeway";
import { TRACK_GAP } from "../layout/spacing";
import { FRAME_HEADER, ICON_ROOM, titleFont, titleWidth } from "./faces";
import { evenWidths, type Footprint } from "./footprints";
import { routesOf, routeThrough } from "./routes";
import type { Face, Label, Route, Size } from "./scene";
import { LINE_HEIGHT, measure, SMALL } from "./text";
import type { Piece, Ports } from "./wiring";

export interface Occupant {
  footprint: Footprint;
  inputs: number;
  hasFreeInputOrder: boolean;
  /** A small round box, which lines may enter from the side. */
  isJunction?: boolean;
  /** Of a frame. */
  inside?: Arrangement;
}

export interface Arrangement {
  level: Level;
  layout: LevelLayout;
  routes: Route[];
  isHorizontal: boolean;
}

const FRAME_PADDING = 14;
const LEAST_SKIP_LENGTH = 40;
const MOST_TOWER_LINES = 200;
const MOST_TOWER_ENTRIES = 8;
const MOST_CACHED_BOXES = 300_000;

export function frameFor(face: Face, { inputs, outputs, pieces }: Ports, isHorizontal: boolean): Frame {
  // Rounded up, so that `layers.7` and `layers.17` mostly share a layout.
  const roomFor = (width: number) => 16 * Math.ceil((ICON_ROOM + width + 8) / 16);
  const [title, whole] = [
    face.hasCaption ? titleWidth(face) : measure(face.title, titleFont(face)),
    titleWidth(face),
  ].map(roomFor);
  const hub = pieces.find(({ line, target }) => line.isRegionResult && target)?.targetBox;
  const ends = { entries: inputs.length, exits: outputs.length, hub };
  const padding = { top: FRAME_PADDING, right: FRAME_PADDING, bottom: FRAME_PADDING, left: FRAME_PADDING };
  // A second input may come in through the side, and fork there.
  const left = FRAME_PADDING + (inputs.length > 1 ? TRACK_GAP : 0);
  return isHorizontal
    ? {
        ...ends,
        padding: { ...padding, left: FRAME_HEADER + 2 },
        titleWidth: FRAME_HEADER,
        minWidth: 0,
        minHeight: whole,
      }
    : {
        ...ends,
        padding: { ...padding, left, top: FRAME_HEADER - 2 },
        titleWidth: title,
        minWidth: title,
        minHeight: 0,
      };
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
    room?: Size,
  ): Arrangement {
    const hasPorts = ({ inputs, footprint }: Occupant) => inputs > 0 || footprint.outputOffsets.length > 0;
    const isInventory = occupants.length > 1 && !pieces.length && !occupants.some(hasPorts);
    const footprints = isInventory ? occupants.map(({ footprint }) => footprint) : [];
    evenWidths(footprints, isHorizontal);
    const level = levelOf(occupants, pieces, frame, isHorizontal ? 30 : 20);
    const drawnWhole = pieces.map((piece) => piece.isBack || piece.status !== null);
    const key = [isHorizontal, JSON.stringify(frame), drawnWhole.map(Number), ...Object.values(level)].join(";");
    if (this.cachedBoxes > MOST_CACHED_BOXES) {
      this.cache.clear();
      this.cachedBoxes = 0;
    }
    const arranged = (layout: LevelLayout): Arrangement => {
      this.cachedBoxes += occupants.length;
      return { level, layout, routes: routesOf(level, layout, drawnWhole, isHorizontal), isHorizontal };
    };
    if (isInventory) return getOrCreate(this.cache, key, () => arranged(layOutInventory(level, isHorizontal)));
    const straight = getOrCreate(this.cache, key, () => arranged(layoutLevel(level)));
    if (!room || occupants.length > MOST_BOXES_TO_FIT) return straight;
    const leeway = leewayOf(occupants, pieces, room, isHorizontal);
    return getOrCreate(this.cache, key + JSON.stringify(leeway), () => {
      const layout = fitLevel(level, straight.layout, leeway);
      return layout === straight.layout ? straight : arranged(layout);
    });
  }
}

/** The labels of the occupant at `position`, relative to its corner. They follow its lines. */
export function labelsOf({ layout, isHorizontal }: Arrangement, position: number, footprint: Footprint): Label[] {
  const { labels, along } = footprint;
  if (layout.isTurned?.[position]) {
    return labels.map((label) =>
      isHorizontal ? { ...label, x: along - label.x - measure(label.text, SMALL) } : { ...label, y: along - label.y },
    );
  }
  const exit = layout.sideExits?.get(position);
  if (!exit || exit.labelOffset === null) return labels;
  const across = exit.labelOffset;
  const onSkip = isHorizontal ? { x: along / 2 + 6, y: across + LINE_HEIGHT } : { x: across + 6, y: along / 2 - 8 };
  return labels.map((label) => (label.net === exit.port ? { ...label, ...onSkip } : label));
}

/** The routes within the frame at `position`, with those that `around` brings in through its side. */
export function routesWithin(around: Arrangement | undefined, position: number, inside: Arrangement): Route[] {
  const { level, layout, routes, isHorizontal } = inside;
  const entry = around?.layout.sideEntry;
  const paths = entry?.box === position ? sidePaths(level, layout, entry.port) : null;
  return paths ? routes.map((route, edge) => routeThrough(paths.get(edge), isHorizontal) ?? route) : routes;
}

/** A note hangs from its box's top, whichever way the box flows. */
function overhangOf({ note, along }: Footprint, isHorizontal: boolean): number {
  return note ? Math.max(0, (isHorizontal ? note.width : note.height) - along) : 0;
}

function leewayOf(occupants: Occupant[], pieces: Piece[], room: Size, isHorizontal: boolean): Leeway {
  const footprints = occupants.map((occupant) => occupant.footprint);
  const results = new Set(pieces.map(({ line, sourceBox }) => `${sourceBox} ${line.shape}`));
  const inletFor = ({ sourceBox, targetBox, targetPort }: Piece) => {
    const inside = sourceBox !== FRAME && occupants[targetBox]?.inside;
    const isSmall =
      inside && inside.routes.length <= MOST_TOWER_LINES && inside.layout.entryX.length <= MOST_TOWER_ENTRIES;
    return isSmall ? inletOf(inside.level, inside.layout, targetPort) : null;
  };
  return {
    room: isHorizontal ? { width: room.height, height: room.width } : room,
    isClosed: footprints.map(({ inputOffsets }) => !inputOffsets),
    isRightFree: footprints.map(({ chip, note }) => !chip && !note),
    overhang: footprints.map((footprint) => overhangOf(footprint, isHorizontal)),
    resolution: pieces.map(({ line }) => resolutionOf(line.shape)),
    isLikeResult: pieces.map(({ line, targetBox }) => !!line.shape && results.has(`${targetBox} ${line.shape}`)),
    inlets: pieces.map(inletFor),
    labelRoom: footprints.map(({ labels }) =>
      Math.max(LEAST_SKIP_LENGTH, isHorizontal ? 0 : maximum(labels, ({ text }) => measure(text, SMALL))),
    ),
  };
}

/** The last axis but one is a picture's height or width, wherever its channels are. A sequence's length may be last. */
function resolutionOf(shape: string | null): Resolution | null {
  const all = shape?.split("×") ?? [];
  const sizes = all.slice(-2, all.length > 3 ? -1 : undefined);
  return all.length > 2 && !sizes.includes("?") ? { rank: all.length, sizes } : null;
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
    isJunction: new Uint8Array(
      occupants.map(({ isJunction, footprint }) => Number(!!isJunction && !footprint.chip && !footprint.note)),
    ),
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
