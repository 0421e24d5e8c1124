import { expect, test } from "vitest";
import { clearSpot } from "../../src/scene/clearing";
import { contains, overlaps } from "../../src/scene/scene";

const ROOM = { width: 900, height: 600 };
const CARD = { width: 260, height: 180 };
const column = (x: number) => [20, 120, 220, 320, 420, 520].map((y) => ({ x, y, width: 160, height: 60 }));

test("a tooltip goes beside the boxes, on the side that has room", () => {
  const solids = [...column(400), ...column(620)];
  const card = { ...clearSpot(CARD, { x: 540, y: 250 }, ROOM, solids), ...CARD };
  expect(solids.filter((solid) => overlaps(card, solid))).toEqual([]);
  expect(card.x + card.width).toBe(390);
});

test("with no free spot it stays in the view and off the pointer", () => {
  const pointer = { x: 880, y: 570 };
  const card = { ...clearSpot(CARD, pointer, ROOM, [0, 180, 360, 540, 720].flatMap(column)), ...CARD };
  expect(contains(card, pointer)).toBe(false);
  expect(
    Math.min(card.x, card.y, ROOM.width - card.x - card.width, ROOM.height - card.y - card.height),
  ).toBeGreaterThan(0);
});
