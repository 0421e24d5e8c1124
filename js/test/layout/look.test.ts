import { expect, test } from "vitest";
import { layoutLevel } from "../../src/layout";
import { pathOf } from "./invariants";
import { type BoxPlan, ENTRY, makeLevel } from "./levels";

function centres(boxes: BoxPlan[]): number[] {
  const level = makeLevel(boxes);
  return Array.from(layoutLevel(level).x, (x, box) => x + level.width[box] / 2);
}

test("a stack of residual blocks is one line through the centres", () => {
  const boxes: BoxPlan[] = [{}];
  for (let x = 0; x < 40; x += 2) boxes.push({ from: [x], width: 100 + x, marginRight: 50 }, { from: [x, x + 1] });
  expect(new Set(centres(boxes)).size).toBe(1);
});

test("a gated MLP is symmetric", () => {
  const [x, gate, silu, up, product] = centres([{}, { from: [0] }, { from: [1] }, { from: [0] }, { from: [2, 3] }]);
  expect(gate).toBeLessThan(x);
  expect([silu, up, product]).toEqual([gate, 2 * x - gate, x]);
});

test("a chain runs straight down the middle of its frame, whatever the title and margins", () => {
  const layout = layoutLevel(makeLevel([{ from: [ENTRY], marginRight: 30 }], { exits: [0], titleWidth: 150 }));
  expect([layout.entryX[0], layout.exitX[0], layout.width]).toEqual([150, 150, 300]);
  expect([pathOf(layout, 0).length, pathOf(layout, 1).length]).toEqual([2, 2]);
});

test("frames whose exit is not below their entry do not drift", () => {
  const frame = (from: number): BoxPlan => ({ from: [from], width: 300, inputOffsets: [100], outputOffsets: [200] });
  expect(layoutLevel(makeLevel([{}, ...Array.from({ length: 30 }, (_, i) => frame(i))])).width).toBe(300);
});
