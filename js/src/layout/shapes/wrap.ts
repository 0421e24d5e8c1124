// Cuts a straight layout between rows, and sets the parts side by side as columns, read like a newspaper's.
// A line that is cut goes down, climbs between the columns, and comes down into the next one.

import { FRAME, type Level, type LevelLayout } from "../level";
import { BOX_GAP, LEAD_OUT, LINE_GAP, TRACK_GAP } from "../spacing";
import { Extent, finish, outputOf, type Row, rowsOf, type Spot, sketchOf } from "./sketch";

const MOST_CUT_LINES = 3;
/** What each line beyond the first adds to a cut's cost. A column of the ideal height costs 1. */
const LINE_COST = 0.35;

export class Wrapper {
  private readonly rows: Row[];
  private readonly rowOf: number[];
  /** Per row, how many lines a cut below it would meet. */
  private readonly lines: number[];

  constructor(
    private readonly level: Level,
    private readonly straight: LevelLayout,
  ) {
    ({ rows: this.rows, rowOf: this.rowOf } = rowsOf(level, sketchOf(straight).corners));
    const passing = this.rows.map(() => new Set<number>());
    const isLooped = this.rows.map(() => false);
    level.sourceBox.forEach((source, edge) => {
      const target = level.targetBox[edge];
      const [from, to] = this.spanOf(edge);
      if (target !== FRAME && source >= target) isLooped.fill(true, Math.max(0, to - 1), from + 1);
      else for (let row = Math.max(0, from); row < to; row++) passing[row].add(outputOf(level, edge));
    });
    this.lines = passing.map(({ size }, row) => (isLooped[row] ? Infinity : size));
  }

  /** Null if there are too few places to cut. */
  wrapped(columns: number): LevelLayout | null {
    const lastRows = this.cuts(columns);
    return lastRows && this.join(lastRows);
  }

  /** The rows of an edge's ends. A frame's entries lie above row 0, and its exits below the last row. */
  private spanOf(edge: number): [from: number, to: number] {
    const [source, target] = [this.level.sourceBox[edge], this.level.targetBox[edge]];
    return [source === FRAME ? -1 : this.rowOf[source], target === FRAME ? this.rows.length : this.rowOf[target]];
  }

  /** The last row of each column: of about equal height, and ending where few lines pass. */
  private cuts(columns: number): number[] | null {
    const { rows, lines } = this;
    const ideal = (rows[rows.length - 1].bottom - rows[0].top) / columns;
    interface Choice {
      row: number;
      cost: number;
      before?: Choice;
    }
    let choices: Choice[] = [{ row: -1, cost: 0 }];
    const places = [...rows.keys()].slice(0, -1).filter((row) => lines[row] <= MOST_CUT_LINES);
    for (let column = 1; column <= columns; column++) {
      const earlier = choices;
      choices = (column < columns ? places : [rows.length - 1]).flatMap((row) => {
        let best: Choice | undefined;
        for (const before of earlier) {
          if (before.row >= row) break;
          const share = (rows[row].bottom - rows[before.row + 1].top) / ideal;
          const cost = before.cost + share * share * share + LINE_COST * (column < columns ? lines[row] : 0);
          if (!best || cost < best.cost) best = { row, cost, before };
        }
        return best ?? [];
      });
    }
    const lastRows: number[] = [];
    for (let choice = choices[0]; choice?.before; choice = choice.before) lastRows.unshift(choice.row);
    return lastRows.length ? lastRows : null;
  }

  private join(lastRows: number[]): LevelLayout {
    const { level, rows } = this;
    const sketch = sketchOf(this.straight);
    const cutY = lastRows.slice(0, -1).map((row) => rows[row].bottom);
    const columnOf = (row: number) => cutY.filter((_, cut) => lastRows[cut] < row).length;
    const extents = lastRows.map(() => new Extent());
    sketch.corners.forEach((corner, box) => void extents[columnOf(this.rowOf[box])].addBox(level, box, corner));
    for (const { x } of sketch.entries) extents[0].addX(x);
    for (const { x } of sketch.exits) extents[cutY.length].addX(x);

    // Each path becomes one part for each column that it is in.
    const cutX = cutY.map(() => new Set<number>());
    const parts = sketch.paths.map((path, edge) => {
      const [first, last] = this.spanOf(edge).map(columnOf);
      const spots: Spot[][] = [[]];
      let column = first;
      for (const spot of path) {
        for (; column < last && spot.y > cutY[column]; column++) {
          cutX[column].add(spot.x);
          spots[spots.length - 1].push({ x: spot.x, y: cutY[column] });
          spots.push([{ x: spot.x, y: cutY[column] }]);
        }
        spots[spots.length - 1].push(spot);
      }
      for (const [at, part] of spots.entries()) for (const { x } of part) extents[first + at].addX(x);
      return { first, spots };
    });

    // The first rows are level. The rightmost line takes the innermost way round, so that none cross.
    const fromRight = cutX.map((xs) => [...xs].sort((a, b) => b - a));
    const moves: Spot[] = [{ x: 0, y: 0 }];
    const gutters = fromRight.map(({ length }, cut) => {
      const gutter = extents[cut].right + moves[cut].x + BOX_GAP;
      const x = gutter + Math.max(0, length - 1) * LINE_GAP + BOX_GAP - extents[cut + 1].left;
      moves.push({ x, y: rows[0].top - rows[lastRows[cut] + 1].top });
      return gutter;
    });
    const moved = ({ x, y }: Spot, column: number) => ({ x: x + moves[column].x, y: y + moves[column].y });
    const detour = (end: Spot, cut: number): Spot[] => {
      const [from, to] = [moved(end, cut), moved(end, cut + 1)];
      const lane = fromRight[cut].indexOf(end.x);
      const x = gutters[cut] + lane * LINE_GAP;
      const below = from.y + LEAD_OUT + lane * TRACK_GAP;
      const above = to.y - (fromRight[cut].length - 1 - lane) * TRACK_GAP;
      return [
        { x: from.x, y: below },
        { x, y: below },
        { x, y: above },
        { x: to.x, y: above },
      ];
    };

    sketch.paths = parts.map(({ first, spots }) =>
      spots.flatMap((part, at) => [
        ...(at ? detour(part[0], first + at - 1) : []),
        ...part.map((spot) => moved(spot, first + at)),
      ]),
    );
    sketch.corners = sketch.corners.map((corner, box) => moved(corner, columnOf(this.rowOf[box])));
    sketch.exits = sketch.exits.map((exit) => moved(exit, cutY.length));
    const content = new Extent();
    sketch.corners.forEach((corner, box) => void content.addBox(level, box, corner));
    return { ...finish(level, sketch, content), shape: "wrapped" };
  }
}
