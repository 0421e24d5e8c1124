import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { clipped } from "../../src/paint/callouts";
import { type Board, boardOf, type Panel } from "../../src/scene/board";
import { contains, inflated, overlaps, type Rect } from "../../src/scene/scene";

const LAPTOP = { width: 1100, height: 660 };
const PHONE = { width: 360, height: 1600 };

function panel(width: number, height: number, parent = 0, x = 10, y = 10): Panel {
  return { width, height, margin: 0, parent, anchor: { x, y, width: 80, height: 40 } };
}

const rectsOf = (panels: Panel[], { corners }: Board): Rect[] =>
  panels.map(({ width, height }, at) => ({ ...corners[at], width, height }));

const trees = fc
  .array(
    fc.record({ width: fc.integer({ min: 100, max: 700 }), height: fc.integer({ min: 60, max: 900 }), pick: fc.nat() }),
    {
      minLength: 1,
      maxLength: 9,
    },
  )
  .map((sizes) =>
    sizes.map(({ width, height, pick }, at) => {
      const parent = at ? pick % at : 0;
      return panel(width, height, parent, pick % (sizes[parent].width - 80), pick % (sizes[parent].height - 40));
    }),
  );
const rooms = fc.record({ width: fc.integer({ min: 200, max: 2400 }), height: fc.integer({ min: 120, max: 2400 }) });

describe("a board", () => {
  test("holds its panels apart, and ties each callout to its anchor", () => {
    fc.assert(
      fc.property(trees, rooms, (panels, room) => {
        const board = boardOf(panels, room);
        const rects = rectsOf(panels, board);
        rects.forEach((rect, at) => {
          expect(
            Math.min(rect.x, rect.y, board.width - rect.x - rect.width, board.height - rect.y - rect.height),
          ).toBeGreaterThanOrEqual(0);
          expect(rects.slice(0, at).filter((other) => overlaps(inflated(rect, 4), other))).toEqual([]);
          if (!at) return;
          const { parent, anchor } = panels[at];
          const points = board.ties[at]?.points ?? [];
          const placed = { ...anchor, x: rects[parent].x + anchor.x, y: rects[parent].y + anchor.y };
          expect(contains(placed, { x: points[0], y: points[1] })).toBe(true);
          expect(contains(rect, { x: points[points.length - 2], y: points[points.length - 1] })).toBe(true);
        });
      }),
      { seed: 1 },
    );
  });

  test("reads from left to right: overview, layer, attention", () => {
    const panels = [panel(200, 400), panel(250, 400, 0, 60, 180), panel(400, 400, 1)];
    const [overview, layer, attention] = boardOf(panels, LAPTOP).corners;
    expect(overview.x).toBeLessThan(layer.x);
    expect(layer.x).toBeLessThan(attention.x);
  });

  test("uses both sides for two callouts that are too tall for one", () => {
    const panels = [panel(400, 500), panel(250, 550, 0, 300, 100), panel(250, 550, 0, 10, 300)];
    const [overview, right, left] = boardOf(panels, LAPTOP).corners;
    expect(left.x).toBeLessThan(overview.x);
    expect(right.x).toBeGreaterThan(overview.x);
  });

  test("keeps a callout level with its anchor", () => {
    const { corners } = boardOf([panel(200, 600), panel(200, 200, 0, 110, 330)], LAPTOP);
    expect(corners[1].y + 100).toBe(350);
  });

  test("puts callouts below on a phone", () => {
    const board = boardOf([panel(300, 400), panel(280, 400), panel(320, 300, 1)], PHONE);
    expect(board.width).toBeLessThanOrEqual(PHONE.width);
    expect(board.corners[1].y).toBeGreaterThan(400);
    expect(board.corners[2].y).toBeGreaterThan(800);
  });
});

test("a beam that is cut at the viewport keeps its slope", () => {
  const beam = [0, 0, 100, 100, 100, 0];
  expect(clipped(beam, { x: 0, y: 0, width: 50, height: 200 })).toEqual([0, 0, 50, 50, 50, 0]);
  expect(clipped(beam, { x: 200, y: 0, width: 50, height: 50 })).toEqual([]);
});
