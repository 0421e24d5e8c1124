import fc from "fast-check";
import { expect, test } from "vitest";
import { layoutLevel } from "../../src/layout";
import type { Level } from "../../src/layout/level";
import { fitLevel } from "../../src/layout/shapes";
import { fold } from "../../src/layout/shapes/fold";
import type { Leeway } from "../../src/layout/shapes/leeway";
import { divisions } from "../../src/layout/shapes/nesting";
import { Wrapper } from "../../src/layout/shapes/wrap";
import { pathOf, violations } from "./invariants";
import { type BoxPlan, ENTRY, JUNCTION, makeLevel, randomLevels, randomNests } from "./levels";

const LAPTOP = { width: 1100, height: 660 };

/** By default, each box's output has a resolution of its own. */
function leewayOf(level: Level, room = LAPTOP, sizeOf = (box: number) => `size ${box}`): Leeway {
  return {
    room,
    isClosed: Array.from(
      level.width,
      (_, box) => !(level.firstInput[box + 1] > level.firstInput[box] && level.inputOffset[level.firstInput[box]] >= 0),
    ),
    isRightFree: Array.from(level.marginRight, (margin) => margin < 40),
    overhang: Array.from(level.marginBottom, (margin, box) => (margin > 15 && !level.isJunction?.[box] ? margin : 0)),
    resolution: Array.from(level.sourceBox, (box) => ({ rank: 4, size: sizeOf(box) })),
    inlets: [],
    labelRoom: 60,
  };
}

function fitted(boxes: BoxPlan[], ...rest: [room?: typeof LAPTOP, sizeOf?: (box: number) => string]) {
  const level = makeLevel(boxes);
  const layout = fitLevel(level, layoutLevel(level), leewayOf(level, ...rest));
  expect(violations(level, layout)).toEqual([]);
  return { level, layout };
}

const chain = (count: number): BoxPlan[] => Array.from({ length: count }, (_, i) => ({ from: i ? [i - 1] : [] }));

function uNet(depth: number, head = 1): BoxPlan[] {
  const boxes = chain(4 * depth + 2 + head);
  for (let step = 0; step < depth; step++) boxes[4 * depth + 1 - 2 * step].from?.push(1 + 2 * step);
  return boxes;
}

test("random levels keep the contract in any number of columns", { timeout: 120_000 }, () => {
  let wrapped = 0;
  const keepsContract = fc.property(randomLevels(24), fc.integer({ min: 2, max: 5 }), (level, columns) => {
    const layout = level.width.length ? new Wrapper(level, layoutLevel(level)).wrapped(columns) : null;
    if (!layout) return;
    wrapped++;
    expect(violations(level, layout)).toEqual([]);
  });
  fc.assert(keepsContract, { seed: 1, numRuns: 1000 });
  expect(wrapped).toBeGreaterThan(200);
});

test("random nests of skips keep the contract in every U that they allow", { timeout: 120_000 }, () => {
  let folded = 0;
  const keepsContract = fc.property(randomNests(), (level) => {
    const leeway = leewayOf(level);
    for (const layout of divisions(level, leeway).flatMap((parts) => fold(level, leeway, parts) ?? [])) {
      folded++;
      expect(violations(level, layout)).toEqual([]);
    }
  });
  fc.assert(keepsContract, { seed: 2, numRuns: 600, endOnFailure: true });
  expect(folded).toBeGreaterThan(400);
});

test("a chain takes the fewest columns that fit, and they start level", () => {
  expect(fitted(chain(10)).layout.shape).toBe("straight");
  const { layout } = fitted(chain(33));
  expect(layout.height).toBeLessThanOrEqual(LAPTOP.height);
  expect(new Set(layout.x).size).toBe(3);
  expect([layout.y[11], layout.y[22]]).toEqual([layout.y[0], layout.y[0]]);
});

test("a chain that could not be read in any shape stays in one column", () => {
  expect(fitted(chain(399), { width: 300, height: 300 }).layout.shape).toBe("straight");
});

test("columns end between residual blocks, not inside them", () => {
  const boxes: BoxPlan[] = [{}];
  for (let x = 0; x < 28; x += 4) boxes.push({ from: [x] }, { from: [x + 1] }, { from: [x + 2] }, { from: [x, x + 3] });
  const { layout } = fitted(boxes, { width: 1100, height: 800 });
  expect(layout.shape).toBe("wrapped");
  for (let x = 1; x < 29; x += 4) expect(layout.x[x + 3]).toBe(layout.x[x]);
});

test.each([2, 3, 4])("a U-Net of depth %i is a U whose skips are single level lines", (depth) => {
  const { level, layout } = fitted(uNet(depth));
  expect(layout.shape).toBe("u");
  const skips = [...level.sourceBox.keys()].filter((edge) => level.targetPort[edge] === 1);
  expect(skips.map((edge) => pathOf(layout, edge).length)).toEqual(new Array(depth).fill(2));
});

test("a long head goes down again beside the U", () => {
  const { layout } = fitted(uNet(4, 10));
  expect([layout.shape, layout.isTurned?.at(-1)]).toEqual(["u", 0]);
  expect(layout.height).toBeLessThanOrEqual(LAPTOP.height);
});

test("skips that nest at one resolution, as a gate in a residual block does, make no U", () => {
  expect(fitted(uNet(2), LAPTOP, () => "56").layout.shape).toBe("straight");
});

test("a shortcut runs beside a straight spine, and enters its junction from the side", () => {
  const spine: BoxPlan[] = [{ from: [ENTRY] }, { from: [0] }, { from: [1] }, { from: [2] }];
  for (const shortcut of [[], [{ from: [0] }]]) {
    const boxes = [...spine, ...shortcut, { ...JUNCTION, from: [3, shortcut.length ? 4 : 0] }];
    const level = makeLevel(boxes, { exits: [boxes.length - 1] });
    const layout = layoutLevel(level);
    const centres = Array.from(layout.x, (x, box) => x + level.width[box] / 2);
    expect(new Set([...centres.slice(0, 4), centres.at(-1)]).size).toBe(1);
    const [before, last] = pathOf(layout, level.sourceBox.length - 2).slice(-2);
    expect([before[1], last[1]]).toEqual(new Array(2).fill(layout.y[boxes.length - 1] + 10));
  }
});
