// Lifts a chain of cells, one in each of some consecutive rows, and puts it back where it crosses least.
// Dynamic programming finds the best of all the ways in which no cell moves further than `reach` places.

import { AT_PORTS, CROSSING_COST } from "./crossings";
import { type Grid, type Hops, KINDS } from "./grid";
import { NONE } from "./lists";

/** The cost of moving a cell by one place, which only breaks ties. */
const TIE = 2 ** -16;

export class Reinserter {
  private readonly span: number;
  /** For the upper cell's place under trial, the cost of the lower cell's places, each less the one before. */
  private readonly steps: Float64Array;
  private readonly costs: Float64Array;
  private readonly nextCosts: Float64Array;
  private readonly choices: Uint8Array;

  constructor(
    private readonly grid: Grid,
    private readonly reach: number,
    /** Steps left to take. When there are none, chains stay where they are. */
    private work: number,
  ) {
    this.span = 2 * reach + 1;
    this.steps = new Float64Array(this.span);
    this.costs = new Float64Array(this.span);
    this.nextCosts = new Float64Array(this.span);
    this.choices = new Uint8Array(grid.rows.first.length * this.span);
  }

  /** Of equally good ways, takes the leftmost if `lean` is -1, the rightmost if it is 1, else the nearest. */
  reinsert(chain: Int32Array, length: number, lean: number): void {
    this.costs[0] = 0;
    for (let i = 0; i <= length; i++) {
      if (this.work < 0) return;
      this.cross(i ? chain[i - 1] : NONE, i < length ? chain[i] : NONE, i * this.span, lean);
    }
    for (let i = length - 1, choice = 0; i >= 0; i--) {
      choice = this.choices[(i + 1) * this.span + choice];
      this.move(chain[i], this.leftmost(chain[i]) + choice);
    }
  }

  private leftmost(cell: number): number {
    const { rows, row, place } = this.grid;
    return Math.max(rows.first[row[cell]], place[cell] - this.reach);
  }

  private rightmost(cell: number): number {
    const { rows, row, place } = this.grid;
    return Math.min(rows.first[row[cell] + 1] - 1, place[cell] + this.reach);
  }

  /** Takes `costs` from the places of `upper` to those of `lower`. Either is NONE beyond the chain's ends. */
  private cross(upper: number, lower: number, firstChoice: number, lean: number): void {
    const { steps, costs, nextCosts, choices, grid } = this;
    const upperStart = upper === NONE ? 0 : this.leftmost(upper);
    const upperCount = upper === NONE ? 1 : this.rightmost(upper) - upperStart + 1;
    const lowerStart = lower === NONE ? 0 : this.leftmost(lower);
    const lowerCount = lower === NONE ? 1 : this.rightmost(lower) - lowerStart + 1;

    // First with `upper` at its leftmost, then as it passes one neighbour after another.
    for (let t = 1; t < lowerCount; t++) {
      steps[0] = 0;
      this.pass(grid.up, lower, lowerStart + t - 1, upper, upperStart, 1);
      steps[t] = steps[0];
    }
    steps[0] = 0;
    for (let t = 0; t < lowerCount; t++) nextCosts[t] = Infinity;
    for (let s = 0; s < upperCount; s++) {
      if (s) this.pass(grid.down, upper, upperStart + s - 1, lower, lowerStart, lowerCount);
      let cost = costs[s];
      for (let t = 0; t < lowerCount; t++) {
        cost += steps[t];
        if (cost < nextCosts[t]) {
          nextCosts[t] = cost;
          choices[firstChoice + t] = s;
        }
      }
    }
    const here = lower === NONE ? 0 : grid.place[lower] - lowerStart;
    for (let t = 0; t < lowerCount; t++)
      costs[t] = nextCosts[t] - nextCosts[here] + TIE * (lean ? -lean * t : Math.abs(t - here));
    this.work -= upperCount * lowerCount;
  }

  /**
   * Adds to `steps` the change in crossings when `cell` goes from `from` past its next neighbour,
   * for each of the `count` places from `start` of `mate`, the chain's cell at the far side of `hops`.
   */
  private pass(hops: Hops, cell: number, from: number, mate: number, start: number, count: number): void {
    const { first, far, farPort, kind } = hops;
    const { steps } = this;
    const { place, rows } = this.grid;
    const other = rows.members[from < place[cell] ? from : from + 1];
    for (let own = first[cell]; own < first[cell + 1]; own++) {
      const a = far[own];
      for (let hop = first[other]; hop < first[other + 1]; hop++) {
        const b = far[hop];
        const weight = CROSSING_COST[kind[own] * KINDS + kind[hop]];
        if (a === b) {
          steps[0] += AT_PORTS * weight * Math.sign(farPort[hop] - farPort[own]);
        } else if (a !== mate && b !== mate) {
          steps[0] += place[a] < place[b] ? weight : -weight;
        } else {
          const whileMateIsLeft = a === mate ? weight : -weight;
          const fixed = place[a === mate ? b : a];
          const turn = (fixed < place[mate] ? fixed + 1 : fixed) - start;
          steps[0] += turn > 0 ? whileMateIsLeft : -whileMateIsLeft;
          if (turn > 0 && turn < count) steps[turn] -= 2 * whileMateIsLeft;
        }
      }
      this.work -= 4 * (first[other + 1] - first[other]);
    }
  }

  private move(cell: number, to: number): void {
    const { place, rows } = this.grid;
    const step = Math.sign(to - place[cell]);
    for (let at = place[cell]; at !== to; at += step) {
      rows.members[at] = rows.members[at + step];
      place[rows.members[at]] = at;
    }
    rows.members[to] = cell;
    place[cell] = to;
  }
}
