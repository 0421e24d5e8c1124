import fc from "fast-check";
import { expect, test } from "vitest";
import { layoutLevel } from "../../src/layout";
import { FRAME, type Level } from "../../src/layout/level";
import { fitLevel, SQUEEZE } from "../../src/layout/shapes";
import { fold } from "../../src/layout/shapes/fold";
import { inletOf, sidePaths } from "../../src/layout/shapes/inlets";
import type { Leeway } from "../../src/layout/shapes/leeway";
import { divisions } from "../../src/layout/shapes/nesting";
import { towers } from "../../src/layout/shapes/towers";
import { Wrapper } from "../../src/layout/shapes/wrap";
import { pathOf, violations } from "./invariants";
import {
  type BoxPlan,
  ENTRY,
  JUNCTION,
  makeLevel,
  randomBundles,
  randomLevels,
  randomNests,
  randomTowers,
} from "./levels";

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
    resolution: Array.from(level.sourceBox, (box) => ({ rank: 4, sizes: [sizeOf(box)] })),
    isLikeResult: [],
    inlets: [],
    labelRoom: Array.from(level.width, () => 60),
  };
}

function fitted(boxes: BoxPlan[], ...rest: [room?: typeof LAPTOP, sizeOf?: (box: number) => string]) {
  const level = makeLevel(boxes);
  const layout = fitLevel(level, layoutLevel(level), leewayOf(level, ...rest));
  expect(violations({ ...level, rowGap: level.rowGap - SQUEEZE }, layout)).toEqual([]);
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
    for (const layout of divisions(level, leeway).flatMap((division) => fold(level, leeway, division) ?? [])) {
      folded++;
      expect(violations(level, layout)).toEqual([]);
    }
  });
  fc.assert(keepsContract, { seed: 2, numRuns: 300, endOnFailure: true });
  expect(folded).toBeGreaterThan(200);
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

test("random bundles keep the contract, straight and in columns", { timeout: 120_000 }, () => {
  const keepsContract = fc.property(randomBundles(14), (level) => {
    const straight = layoutLevel(level);
    const wrapped = level.width.length ? new Wrapper(level, straight).wrapped(2) : null;
    for (const layout of [straight, wrapped ?? straight]) expect(violations(level, layout)).toEqual([]);
  });
  fc.assert(keepsContract, { seed: 3, numRuns: 500 });
});

test("a bundle from every block of a stack is as narrow as one line", () => {
  const widthWith = (lines: number) => {
    const boxes = chain(24).map((box) => ({ ...box, outputOffsets: [20, 40] }));
    for (const box of boxes) box.from = box.from?.map((from) => [from as number, 1]);
    const level = makeLevel(boxes, { entries: 0, exits: [...new Array(lines).keys()] });
    level.targetPort.fill(0, -lines);
    return layoutLevel({ ...level, frame: level.frame && { ...level.frame, exits: 1 } }).width;
  };
  expect(widthWith(24)).toBe(widthWith(1));
});

test("many boxes on one entry fill a block", () => {
  const level = makeLevel(new Array(48).fill({ from: [ENTRY], width: 150 }), { exits: [] });
  const layout = layoutLevel(level);
  expect(violations(level, layout)).toEqual([]);
  expect(Math.max(layout.width, layout.height)).toBeLessThan(900);
});

test("random towers keep the contract, and their tops are level", { timeout: 120_000 }, () => {
  let [built, entered] = [0, 0];
  const keepsContract = fc.property(randomTowers(), fc.boolean(), ({ level, frames }, hasSide) => {
    const inlets = Array.from(level.sourceBox, () => ({ depth: 0.5, sideY: hasSide ? 120 : null }));
    const isClosed = Array.from(level.width, (_, box) => !frames.includes(box));
    const layout = towers(level, { ...leewayOf(level), isClosed, inlets });
    if (!layout) return;
    [built, entered] = [built + 1, entered + Number(!!layout.sideEntry)];
    expect(violations(level, layout)).toEqual([]);
    expect(layout.y[frames[1]]).toBeCloseTo(layout.y[frames[0]]);
  });
  fc.assert(keepsContract, { seed: 4, numRuns: 500 });
  expect(Math.min(built - entered, entered)).toBeGreaterThan(100);
});

test("a decoder takes its memory through the side, and a frame that only follows another is no tower", () => {
  const stack: BoxPlan = { from: [1, [FRAME, 1]], freeInputOrder: true };
  const inner = makeLevel([{ from: [ENTRY] }, { from: [0] }, stack], { entries: 2, exits: [2] });
  const inside = layoutLevel(inner);
  const middle = inside.y[2] + 14;
  expect([...(sidePaths(inner, inside, 1)?.values() ?? [])]).toEqual([
    [
      { x: 0, y: middle },
      { x: inside.x[2], y: middle },
    ],
  ]);
  const frame = (from: number[]): BoxPlan => ({
    from,
    width: 200,
    height: 200,
    inputOffsets: [50, 150].slice(0, from.length),
  });
  const level = makeLevel([{}, frame([0]), {}, frame([2, 1])]);
  const shapeWith = (entry: number) => {
    const inlets = Array.from(level.sourceBox, () => inletOf(inner, inside, entry));
    return fitLevel(level, layoutLevel(level), { ...leewayOf(level), inlets }).shape;
  };
  expect([shapeWith(1), shapeWith(0)]).toEqual(["towers", "straight"]);
});

test("frames with a hub stand on one axis", () => {
  const region: BoxPlan = { width: 200, height: 100, from: [[FRAME, 1]], inputOffsets: [150] };
  const inside = layoutLevel(makeLevel([region, region, { from: [ENTRY, 0, 1] }], { entries: 2, exits: [2], hub: 2 }));
  expect(inside.exitX[0]).toBeCloseTo(inside.width / 2, 0);
  const { width, height, entryX, exitX } = inside;
  const frame = (from: number): BoxPlan => ({
    from: [from, from],
    width,
    height,
    inputOffsets: [...entryX],
    outputOffsets: [...exitX],
  });
  const { x } = layoutLevel(makeLevel([{}, frame(0), frame(1), frame(2), { from: [3] }]));
  expect([x[2], x[3]]).toEqual([x[1], x[1]]);
});
