// Levels of about `size` boxes in the shapes that make layouts slow.

import { FRAME, type Level } from "../../src/layout/level";
import { type BoxPlan, ENTRY, makeLevel, type Source } from "./levels";

const times = <T>(count: number, make: (i: number) => T) => Array.from({ length: count }, (_, i) => make(i));

function transformer(size: number): Level {
  const boxes: BoxPlan[] = [{}, {}];
  const add = (...from: number[]) => boxes.push({ from }) - 1;
  for (let x = 1; boxes.length < size; ) {
    const norm = add(x);
    const [query, key, value] = [add(norm), add(norm), add(norm)];
    const attended = add(x, add(add(add(add(add(query, add(key)), 0)), value)));
    const inner = add(attended);
    x = add(attended, add(add(add(add(inner)), add(inner))));
  }
  return makeLevel(boxes);
}

export const FAMILIES: Record<string, (size: number) => Level> = {
  "a chain": (size) => makeLevel(times(size, (i) => ({ from: i ? [i - 1] : [] }))),
  "a transformer": transformer,
  "one value into every block": (size) => makeLevel(times(size, (i) => ({ from: i ? [i - 1, 0] : [] }))),
  "one box of many operands": (size) => makeLevel([...times(size, () => ({})), { from: times(size, (i) => i) }]),
  "parallel branches": (size) => {
    const count = size >> 1;
    const branches = times(2 * count, (i) => ({ from: [i % 2 ? i : 0] }));
    return makeLevel([{}, ...branches, { from: times(count, (i) => 2 * i + 2) }]);
  },
  "an entry and an exit for every block": (size) =>
    makeLevel(
      times(size, (i) => ({ from: i ? [i - 1, [FRAME, i]] : [ENTRY] })),
      { entries: size, exits: times(size, (i) => i) },
    ),
  "nested skips": (size) =>
    makeLevel(times(size, (i) => ({ from: i ? (2 * i > size ? [i - 1, size - i - 1] : [i - 1]) : [] }))),
  "overlapping skips": (size) =>
    makeLevel(times(size, (i) => ({ from: i ? (2 * i > size ? [i - 1, i - (size >> 1)] : [i - 1]) : [] }))),
  "a back edge from every block": (size) =>
    makeLevel(times(size, (i) => ({ from: i ? [i - 1] : times(size, (j) => j) }))),
  "many outputs in reverse": (size) => {
    const offsets = times(size, (i) => 12 * i + 12);
    const from = times(size, (i): Source => [0, size - 1 - i]);
    const width = 12 * size + 12;
    return makeLevel([
      { width, outputOffsets: offsets },
      { width, from, inputOffsets: offsets },
    ]);
  },
  "no edges": (size) => makeLevel(times(size, () => ({}))),
};
