import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { type FlatGraph, layoutFlat } from "../../src/layout/flat";

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));
const SHARED = path("../../../../shared");
const PYTHON = path("../../../.venv/bin/python");

test("boxes may have any id and come in any order, and only the edge that closes a cycle climbs", () => {
  const graph: FlatGraph = {
    boxes: ["2", "__proto__", "1"].map((id) => [id, [0, 0, 60, 30]]),
    edges: [
      ["2", "__proto__"],
      ["1", "__proto__"],
      ["__proto__", "2"],
    ],
  };
  const { boxes, edges } = layoutFlat(graph);
  expect(boxes.map(([id]) => id)).toEqual(["2", "__proto__", "1"]);
  expect(edges.map(([, , points]) => points[0][1] > points[points.length - 1][1])).toEqual([true, false, false]);
});

test("an edge to no box is refused", () => {
  expect(() => layoutFlat({ boxes: [], edges: [["a", "a"]] })).toThrow('"a"');
});

test.skipIf(!existsSync(SHARED)).each([
  ["minilm", 10, 1320],
  ["inception_v2", 22, 10_530],
  ["gpt2_12", 175, 15_513],
  ["piper", 916, 18_085],
  ["llama_32", Infinity, 10_000],
  ["llama_126", Infinity, 10_000],
])(
  "%s has no defects, at most %d crossings and a width of at most %d",
  { timeout: 120_000 },
  (name, crossings, width) => {
    const python = existsSync(PYTHON) ? PYTHON : "python3";
    const options = [SHARED, "--graphs", name, "--engines", "ours", "--python", python];
    const [score] = JSON.parse(
      execFileSync(process.execPath, [path("../../bench/layout.mjs"), ...options], { encoding: "utf8" }),
    );
    expect(score.defects).toEqual({});
    expect(score.crossings).toBeLessThanOrEqual(crossings);
    expect(score.width).toBeLessThanOrEqual(width);
  },
);
