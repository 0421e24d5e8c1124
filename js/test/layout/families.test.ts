import { expect, test } from "vitest";
import { layoutLevel } from "../../src/layout";
import { FAMILIES } from "./families";
import { violations } from "./invariants";

test.each(Object.keys(FAMILIES))("%s", { timeout: 60_000 }, (name) => {
  // Small enough for an 80 px box to keep its ports apart.
  const small = FAMILIES[name](10);
  expect(violations(small, layoutLevel(small))).toEqual([]);
  const large = FAMILIES[name](20_000);
  const { points } = layoutLevel(large);
  expect(points.every(Number.isFinite)).toBe(true);
  expect(points.length / 2).toBeLessThanOrEqual(10 * large.sourceBox.length);
});
