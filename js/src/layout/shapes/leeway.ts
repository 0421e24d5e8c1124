// What a level must know, beyond its own contract, to take another shape than the straight one.

import type { Inlet } from "./inlets";

export interface Leeway {
  /** What the level should fit in. A side may be infinite. */
  room: { width: number; height: number };
  /** Per box: it may be upside down, and lines may enter its left side. Not so for a frame, whose ports are fixed. */
  isClosed: boolean[];
  /** Per box: its right margin holds nothing beside the box itself, so a line may leave there. */
  isRightFree: boolean[];
  /** Per box, how much of its bottom margin stays below it when it is upside down. */
  overhang: number[];
  /** Per edge. Skips that nest form a U if they carry values of different resolutions. */
  resolution: (Resolution | null)[];
  /** Per edge: its value has the shape of its target's result, as a block's main input has. */
  isLikeResult: boolean[];
  /** Per edge from a box into a frame. */
  inlets: (Inlet | null)[];
  /** Per box, the length that a skip from its side needs for its label. */
  labelRoom: number[];
}

export interface Resolution {
  rank: number;
  /** Of the axes that a U may halve on its way down. A size may be a symbol. */
  sizes: string[];
}
