import { describe, expect, test } from "vitest";
import { Plumbing, Role } from "../../src/graph/folding";
import { Hierarchy } from "../../src/graph/hierarchy";
import { rangeEnds, rangeName } from "../../src/graph/runs";
import { pageOf, type Sketch, spelled, subgraphOf } from "./pages";

/** Each node reads the one before. */
const chain = (...nodes: Sketch[]) => nodes.map((node, at) => ({ from: at ? [nodes[at - 1].id] : [], ...node }));

describe("plumbing", () => {
  const page = pageOf(
    chain(
      { id: "x" },
      { id: "alias", plumbing: Plumbing.Passing },
      { id: "a" },
      { id: "view", plumbing: Plumbing.Passing, shape: "2×2" },
      { id: "b" },
    ),
  );

  test("a line passes through it, with the shape that arrives", () => {
    const subgraph = subgraphOf(page);
    expect(spelled(subgraph)).toBe("x a b");
    expect(subgraph.linksInto(2)).toMatchObject([{ from: 0, value: 0 }]);
    expect(subgraph.linksInto(4)).toMatchObject([{ from: 2, value: 3 }]);
  });

  test("it is counted with a box, and comes back when asked for", () => {
    expect([...subgraphOf(page).holder]).toEqual([0, 2, 2, 4, 4]);
    expect(spelled(subgraphOf(page, { revealed: [4] }))).toBe("x a view b");
    expect(spelled(subgraphOf(page, { simplify: false }))).toBe("x alias a view b");
  });

  test("it is no step of a neighbourhood", () => {
    expect(spelled(subgraphOf(page, { near: { nodes: [4], steps: 1 } }))).toBe("a b");
  });
});

describe("groups", () => {
  test("one with a single drawn operator is that operator, under its name", () => {
    const nodes = chain(
      { id: "x" },
      { id: "dense", group: "fc" },
      { id: "view", group: "fc", plumbing: Plumbing.Passing },
      { id: "y" },
    );
    const subgraph = subgraphOf(pageOf(nodes, [{ id: "fc" }]));
    expect(spelled(subgraph)).toBe("x dense y");
    expect(new Hierarchy(subgraph).moduleName.get(1)).toBe("fc");
    expect(subgraph.holder[2]).toBe(1);
  });

  test("one with no frame leaves its children in its place, and its path still leads there", () => {
    const nodes = chain(
      { id: "x" },
      { id: "a", group: "skip" },
      { id: "b", group: "skip" },
      { id: "c", group: "layer" },
    );
    const subgraph = subgraphOf(pageOf(nodes, [{ id: "layer" }, { id: "skip", within: "layer", isUnframed: true }]));
    expect(spelled(subgraph)).toBe("x layer(a b c)");
    expect(new Hierarchy(subgraph).byPath.get("skip")).toMatchObject([{ key: "layer" }]);
  });

  test("a group comes after what feeds it, though it starts earlier", () => {
    const nodes = [
      { id: "x" },
      { id: "a", from: ["x"], group: "g" },
      { id: "side", from: ["x"] },
      { id: "b", from: ["a", "side"], group: "g" },
    ];
    expect(spelled(subgraphOf(pageOf(nodes, [{ id: "g" }])))).toBe("x side g(a b)");
  });

  test("a module in which no data flows has a box only when folded operators do", () => {
    const nodes = [
      { id: "x" },
      { id: "size", from: ["x"], group: "table", role: Role.Folded },
      { id: "range", from: ["size"], group: "table", role: Role.Folded },
      { id: "add", from: ["x", "range"] },
    ];
    const page = pageOf(nodes, [{ id: "table" }]);
    expect(spelled(subgraphOf(page))).toBe("x add");
    expect(spelled(subgraphOf(page, { revealed: null }))).toBe("x table(size range) add");
  });
});

describe("runs", () => {
  test("a stack comes apart while plumbing between its members is shown", () => {
    const [first, second] = ["p", "q"].map((group) => [1, 2].map((at) => ({ id: `${group}${at}`, group })));
    const nodes = chain({ id: "x" }, ...first, { id: "view", plumbing: Plumbing.Passing }, ...second);
    const page = pageOf(nodes, [
      { id: "p", stack: 0 },
      { id: "q", stack: 0 },
    ]);
    expect(spelled(subgraphOf(page))).toBe("x [p(p1 p2) q(q1 q2)]");
    expect(spelled(subgraphOf(page, { simplify: false }))).toBe("x p(p1 p2) view q(q1 q2)");
  });

  test("the keys and values of a cache are one run", () => {
    const cache = ["past.0.key", "past.0.value", "past.1.key", "past.1.value"];
    const page = pageOf([{ id: "x" }, ...cache.map((id) => ({ id })), { id: "use", from: ["x", ...cache] }]);
    expect(spelled(subgraphOf(page))).toBe(`x [${cache.join(" ")}] use`);
  });

  test.each([
    ["layers.1", "layers.31", "layers.1–31"],
    ["layer@0", "layer@5", "layer@0–5"],
    ["up", "down", "up – down"],
  ])("%s to %s is %s, and back", (first, last, name) => {
    expect(rangeName(first, last)).toBe(name);
    expect(rangeEnds(name)).toEqual([first, last]);
  });
});
