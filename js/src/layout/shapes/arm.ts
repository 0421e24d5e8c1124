// One part of a U, or one tower, laid out top-down as a level of its own. It can then be stretched, turned and moved.

import { layoutLevel } from "../index";
import { FRAME, type Level } from "../level";
import { LEAD_OUT, TRACK_GAP } from "../spacing";
import { Extent, type Row, rowsOf, type Sketch, type Spot, sketchOf, spotsOf } from "./sketch";

/** In the numbers of the whole level. On `FRAME`, the port is one of the arm's own entries or exits. */
export interface End {
  box: number;
  port: number;
}

export interface ArmEdge {
  /** Null for a line that comes from the side, between two rows. */
  source: End | null;
  target: End;
}

export interface ArmPlan {
  boxes: number[];
  edges: ArmEdge[];
  entries: number;
  exits: number;
  isArm?: boolean;
  /** Added to the height of each box of the whole level. */
  overhang?: number[];
}

export class Arm {
  readonly sketch: Sketch;
  private readonly level: Level;
  private readonly local: Map<number, number>;
  private readonly rows: Row[];
  private readonly rowNumbers: number[];
  /** Per row, how many lines run sideways just below it. */
  private readonly lanes: number[];
  private readonly marks: Spot[] = [];
  private isTurned = false;

  constructor(whole: Level, plan: ArmPlan) {
    // A line from the side starts at a box of no size, which gives it a port and a place in the row above.
    const standIns = plan.edges.filter((edge) => !edge.source).length;
    this.local = new Map(plan.boxes.map((box, at) => [box, standIns + at]));
    this.level = levelOf(whole, plan, standIns, this.local);
    this.sketch = sketchOf(layoutLevel(this.level));
    ({ rows: this.rows, rowOf: this.rowNumbers } = rowsOf(this.level, this.sketch.corners));
    this.lanes = this.rows.map(() => 0);
  }

  cornerOf(box: number): Spot {
    return this.sketch.corners[this.localOf(box)];
  }

  rowOf(box: number): number {
    return this.rowNumbers[this.localOf(box)];
  }

  /** The row in which the arm's edge starts, for one that comes from the side. */
  rowOfStandIn(edge: number): number {
    return this.rowNumbers[this.level.sourceBox[edge]];
  }

  /** Whether a line can run from this side of the box to the side of the arm. */
  isOpenTo(side: "left" | "right", box: number): boolean {
    const { corners, paths } = this.sketch;
    const own = this.localOf(box);
    const isBeyond = ({ x }: Spot) => (side === "left" ? x < corners[own].x : x > corners[own].x);
    const isBox = (other: number) => other !== own && this.level.height[other] > 0;
    const entersBySide = (path: Spot[], edge: number) =>
      this.level.targetBox[edge] === own && path[path.length - 1].y > corners[own].y && isBeyond(path[path.length - 2]);
    return (
      !this.rows[this.rowOf(box)].boxes.some((other) => isBox(other) && isBeyond(corners[other])) &&
      !paths.some(entersBySide)
    );
  }

  /** A point that moves with the arm. */
  mark(x: number, y: number): Spot {
    this.marks.push({ x, y });
    return this.marks[this.marks.length - 1];
  }

  /** Makes room below a row for one more line that runs sideways, and marks a point on that line. */
  addLane(row: number, x: number): Spot {
    const y = this.rows[row].bottom + this.lanes[row]++ * TRACK_GAP;
    this.insert(y + LEAD_OUT - TRACK_GAP / 2, TRACK_GAP);
    return this.mark(x, y + LEAD_OUT);
  }

  /** Moves two rows further apart, and spreads those between them evenly. */
  stretch(firstRow: number, lastRow: number, by: number): void {
    for (let row = firstRow + 1; row <= lastRow; row++) this.insert(this.rows[row].top - 1, by / (lastRow - firstRow));
  }

  /** Upside down. A box's corner is then its bottom left one. Rows are no longer kept up. */
  turn(): void {
    for (const spot of this.spots()) spot.y = -spot.y;
    this.isTurned = true;
  }

  move(x: number, y: number): void {
    for (const spot of this.spots()) [spot.x, spot.y] = [spot.x + x, spot.y + y];
  }

  /** Adds the boxes with their margins. */
  addBoxesTo(extent: Extent): void {
    const { height, marginBottom } = this.level;
    this.sketch.corners.forEach(({ x, y }, box) => {
      if (height[box])
        extent.addBox(this.level, box, { x, y: this.isTurned ? y - height[box] - marginBottom[box] : y });
    });
  }

  get extent(): Extent {
    const extent = new Extent();
    this.addBoxesTo(extent);
    for (const spot of this.spots()) extent.add(spot);
    return extent;
  }

  private localOf(box: number): number {
    return this.local.get(box) as number;
  }

  private spots(): Spot[] {
    return [...spotsOf(this.sketch), ...this.marks];
  }

  private insert(y: number, room: number): void {
    for (const spot of this.spots()) if (spot.y > y) spot.y += room;
    for (const row of this.rows) if (row.top > y) [row.top, row.bottom] = [row.top + room, row.bottom + room];
  }
}

function levelOf(whole: Level, plan: ArmPlan, standIns: number, local: Map<number, number>): Level {
  const { boxes, edges } = plan;
  const perBox = (read: (box: number) => number) => [...new Array<number>(standIns).fill(0), ...boxes.map(read)];
  const localOf = ({ box }: End) => local.get(box) ?? FRAME;
  // A box keeps only the inputs that arrive within the arm.
  const inputs = boxes.map((box) =>
    [...new Set(edges.flatMap(({ target }) => (target.box === box ? target.port : [])))].sort((a, b) => a - b),
  );
  const outputs = boxes.map((box) => [
    ...whole.outputOffset.subarray(whole.firstOutput[box], whole.firstOutput[box + 1]),
  ]);
  const allOutputs = [...Array.from({ length: standIns }, () => [0]), ...outputs];
  const starts = (counts: number[]) => {
    let sum = 0;
    return Int32Array.from([0, ...counts], (count) => (sum += count));
  };
  let standIn = 0;
  return {
    width: new Float64Array(perBox((box) => whole.width[box])),
    height: new Float64Array(perBox((box) => whole.height[box] + (plan.overhang?.[box] ?? 0))),
    marginRight: new Float64Array(perBox((box) => whole.marginRight[box])),
    marginBottom: new Float64Array(perBox((box) => whole.marginBottom[box])),
    freeInputOrder: new Uint8Array(perBox((box) => whole.freeInputOrder[box])),
    isJunction: new Uint8Array(perBox((box) => whole.isJunction?.[box] ?? 0)),
    firstInput: starts([...new Array<number>(standIns).fill(0), ...inputs.map(({ length }) => length)]),
    inputOffset: new Float64Array(
      boxes.flatMap((box, at) => inputs[at].map((port) => whole.inputOffset[whole.firstInput[box] + port])),
    ),
    firstOutput: starts(allOutputs.map(({ length }) => length)),
    outputOffset: new Float64Array(allOutputs.flat()),
    sourceBox: Int32Array.from(edges, ({ source }) => (source ? localOf(source) : standIn++)),
    sourcePort: Int32Array.from(edges, ({ source }) => source?.port ?? 0),
    targetBox: Int32Array.from(edges, ({ target }) => localOf(target)),
    targetPort: Int32Array.from(edges, ({ target }) =>
      target.box === FRAME ? target.port : inputs[localOf(target) - standIns].indexOf(target.port),
    ),
    isArm: plan.isArm,
    rowGap: whole.rowGap,
    frame: {
      entries: plan.entries,
      exits: plan.exits,
      padding: { top: 0, right: 0, bottom: 0, left: 0 },
      titleWidth: 0,
      minWidth: 0,
      minHeight: 0,
    },
  };
}
