import { NONE, nones } from "./lists";

/** Cells that are painted over in runs. The cost of a stroke is the runs that it hides, not its length. */
export class Skyline {
  private readonly paint: Int32Array;
  private readonly end: Int32Array;
  /** A bit per cell that starts a run, and a bit per word of those that is not zero. */
  private readonly starts: Int32Array;
  private readonly words: Int32Array;

  constructor(size: number) {
    this.paint = nones(size + 1);
    this.end = new Int32Array(size + 1);
    this.starts = new Int32Array((size >> 5) + 1).fill(-1);
    this.words = new Int32Array((size >> 10) + 1).fill(-1);
    for (let cell = 0; cell <= size; cell++) this.end[cell] = cell + 1;
  }

  /** Paints the cells `from` up to `to`, and calls `hidden` with each earlier paint that showed there. */
  cover(from: number, to: number, paint: number, hidden: (paint: number) => void): void {
    this.split(from);
    this.split(to);
    for (let run = from; run < to; run = this.end[run]) {
      if (this.paint[run] !== NONE) hidden(this.paint[run]);
      if (run === from) continue;
      this.starts[run >> 5] &= ~(1 << run);
      if (!this.starts[run >> 5]) this.words[run >> 10] &= ~(1 << (run >> 5));
    }
    this.paint[from] = paint;
    this.end[from] = to;
  }

  private split(cell: number): void {
    if (this.starts[cell >> 5] & (1 << cell)) return;
    let word = cell >> 5;
    let bits = this.starts[word] & ~(-1 << cell);
    if (!bits) {
      let group = word >> 5;
      bits = this.words[group] & ~(-1 << word);
      while (!bits) bits = this.words[--group];
      word = group * 32 + 31 - Math.clz32(bits);
      bits = this.starts[word];
    }
    const run = word * 32 + 31 - Math.clz32(bits);
    this.paint[cell] = this.paint[run];
    this.end[cell] = this.end[run];
    this.end[run] = cell;
    this.starts[cell >> 5] |= 1 << cell;
    this.words[cell >> 10] |= 1 << (cell >> 5);
  }
}
