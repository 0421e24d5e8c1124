import fc from "fast-check";
import { expect, test } from "vitest";
import { layoutLevel } from "../../src/layout";
import { violations } from "./invariants";
import { ENTRY, makeLevel, randomLevels } from "./levels";

test.each([
  [4, 1500],
  [14, 700],
  [60, 80],
])("random levels of up to %i boxes keep the contract", { timeout: 120_000 }, (mostBoxes, numRuns) => {
  const keepsContract = fc.property(randomLevels(mostBoxes), (level) => {
    expect(violations(level, layoutLevel(level))).toEqual([]);
  });
  fc.assert(keepsContract, { seed: mostBoxes, numRuns });
});

test("a level is not changed, and gives the same layout again", () => {
  const repeats = fc.property(randomLevels(20), (level) => {
    const copy = structuredClone(level);
    expect(layoutLevel(level)).toEqual(layoutLevel(copy));
    expect(level).toEqual(copy);
  });
  fc.assert(repeats, { seed: 1, numRuns: 30 });
});

test("an empty level has no size, and an empty frame its least", () => {
  expect(layoutLevel(makeLevel([]))).toMatchObject({ width: 0, height: 0 });
  const frame = { entries: 0, exits: [], minWidth: 120, minHeight: 60 };
  expect(layoutLevel(makeLevel([], frame))).toMatchObject({ width: 120, height: 60 });
});

test("two values that swap places between fixed ports stay apart", () => {
  const level = makeLevel([
    { outputOffsets: [30, 50, 10] },
    {
      from: [
        [0, 1],
        [0, 0],
        [0, 2],
      ],
      inputOffsets: [30, 50, 10],
    },
  ]);
  expect(violations(level, layoutLevel(level))).toEqual([]);
});

test("the checker finds a moved box and a moved line", () => {
  const level = makeLevel([{ from: [ENTRY] }, { from: [ENTRY] }, { from: [0, 1] }], { exits: [2] });
  const moved = layoutLevel(level);
  moved.x[1] = moved.x[0];
  expect(violations(level, moved)).toContain("box 1 overlaps another");
  const merged = layoutLevel(level);
  merged.points.copyWithin(2 * merged.firstPoint[3] + 4, 2 * merged.firstPoint[2] + 4, 2 * merged.firstPoint[3]);
  expect(violations(level, merged)).toContain("edges 2 and 3 merge");
});
