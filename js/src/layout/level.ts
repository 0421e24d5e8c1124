// The contract of the layout: one level of boxes, drawn top-down, alone or inside a frame.
// An open group is laid out first, and is then a box with fixed ports in the level around it.
// Left-to-right drawings are this layout transposed.

/** In `sourceBox` or `targetBox`: the edge ends on the frame, and its port is a frame entry or exit. */
export const FRAME = -1;

export interface Level {
  width: Float64Array;
  height: Float64Array;
  /** Room right of a box, for its edge labels, that no other box or line may take. */
  marginRight: Float64Array;
  /** Room below a box, for the same. Its own lines cross it straight down. */
  marginBottom: Float64Array;
  /** 1 where a box's input ports may come in any order, as on a closed group. */
  freeInputOrder: Uint8Array;
  /** 1 on a small round box whose inputs come in any order, and may enter its sides, across its own margin. */
  isJunction?: Uint8Array;

  /** Box `b` has the input ports `firstInput[b]` up to `firstInput[b + 1]`. Several forward edges at one port, or at one exit, are a bundle: they join. */
  firstInput: Int32Array;
  /** Per input port, its distance from the box's left side. NaN on all of a box's ports leaves it to the layout. */
  inputOffset: Float64Array;
  /** Likewise for outputs. Each output port is one value: its edges share one trunk. */
  firstOutput: Int32Array;
  /** Per output port, its distance from the box's left side. */
  outputOffset: Float64Array;

  /**
   * Per edge; ports count from 0 within their box. Boxes are in a topological order, so an edge with
   * `sourceBox >= targetBox` is a back edge: it leaves downwards, climbs, and enters from above.
   */
  sourceBox: Int32Array;
  sourcePort: Int32Array;
  targetBox: Int32Array;
  targetPort: Int32Array;
  /** 1 on the edges of a value that feeds many blocks from the side, as a mask does. They yield the straight way. */
  isBroadcast?: Uint8Array;

  /** It is an arm of a U: its spine makes room for no fan, and dead ends hang to the right of it. */
  isArm?: boolean;
  /** The least distance between one row of boxes, with its margins, and the next. */
  rowGap: number;
  frame: Frame | null;
}

export interface Frame {
  /** Values that come in through the top, and that leave through the bottom. The layout orders them. */
  entries: number;
  exits: number;
  /** Clear of boxes and of horizontal lines. */
  padding: { top: number; right: number; bottom: number; left: number };
  /** No entry lies left of this, so that no line crosses the title. */
  titleWidth: number;
  minWidth: number;
  minHeight: number;
  /** A last box that gathers the results of the frames above it, and so belongs in the middle. */
  hub?: number;
}

/** The top left corner is at 0, 0; with a frame, the size is the frame's. */
export interface LevelLayout {
  shape: "straight" | "wrapped" | "u" | "towers";
  width: number;
  height: number;
  x: Float64Array;
  y: Float64Array;
  entryX: Float64Array;
  exitX: Float64Array;
  /** Edge `e` is the whole path from port to port: points `firstPoint[e]` up to `firstPoint[e + 1]`. */
  firstPoint: Int32Array;
  /** x, y pairs. Segments are horizontal or vertical, and only ends and corners are listed. */
  points: Float64Array;
  /** In a U, 1 on the boxes that flow up: inputs at the bottom, and outputs and bottom margin at the top. */
  isTurned?: Uint8Array;
  /** In a U or towers, by box: the output that also leaves the middle of its right side. */
  sideExits?: Map<number, SideExit>;
  /** In towers, the input that enters a frame through its left side, at its inlet's `sideY`. */
  sideEntry?: { box: number; port: number };
}

export interface SideExit {
  port: number;
  /** How far from the box's left side the room for its label starts, if it has any. */
  labelOffset: number | null;
}
