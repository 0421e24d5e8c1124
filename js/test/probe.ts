// An entry for Python's tests (tests/probe.py), which look at scenes and search hits. It is not shipped.

import { cutAfter } from "../src/graph/cuts";
import { digitsFor, shortBytes, shortCount, shorten, shortNumber } from "../src/graph/format";
import { search } from "../src/graph/query";
import type { State } from "../src/graph/state";
import type { WirePage } from "../src/graph/wire";
import { emphasisOf } from "../src/paint/emphasis";
import { Drafter } from "../src/scene/drafter";
import { heldBy } from "../src/scene/queries";
import type { Size } from "../src/scene/scene";
import { countedWith, seriesRows } from "../src/ui/facts";

export function probe() {
  let drafter: Drafter;
  const calls = {
    open(pages: WirePage[]) {
      drafter = new Drafter(pages);
      return null;
    },
    search(state: State) {
      const { model } = drafter.folding(state);
      const { hits, queryError } = search(model, state.query);
      return queryError || hits.map((node) => model.id(node));
    },
    /** What the tooltip and the panel say of each box, or of a selection. */
    rows(state: State, selected: string[] | null) {
      const [scene, folding] = [drafter.draw({ state, show: [] }), drafter.folding(state)];
      const ofNodes = (nodes: number[]) => (nodes.length === 1 ? countedWith(scene, folding, nodes[0]) : nodes);
      const sets = selected
        ? [ofNodes(folding.model.nodesOf(selected))]
        : scene.boxes.map((box, index) => (box.key || !index ? heldBy(scene, index) : ofNodes([box.node])));
      return sets.map((nodes) => ({
        ids: nodes.map((node) => folding.model.id(node)),
        tooltip: seriesRows(folding, nodes, state._overlay),
        panel: seriesRows(folding, nodes, state._overlay, true),
      }));
    },
    shortened: (cases: [string, number][]) => cases.map(([text, limit]) => shorten(text, limit)),
    ranges: (ranges: [number, number][]) =>
      ranges.map((ends) => ends.map((end) => shortNumber(end, digitsFor(...ends))).join(" ")),
    /** The config that "Split here" gives, by node id. */
    cuts(state: State) {
      const { model } = drafter.folding(state);
      const configs = model.page.ids.map((id, node) => [id, JSON.parse(cutAfter(model, node) ?? "null")]);
      return Object.fromEntries(configs.filter(([, config]) => config));
    },
    /** The ids of the nodes that a trace does not dim. */
    traced(state: State) {
      const [scene, folding] = [drafter.draw({ state, show: [] }), drafter.folding(state)];
      const { traced } = emphasisOf(scene, folding, state, []);
      return folding.model.page.ids.filter((_, node) => traced?.has(scene.boxOf[node]));
    },
    counts: (counts: number[]) => counts.map((count) => [shortCount(count), shortBytes(count)]),
    scene(state: State, room?: Size) {
      const request = { state, show: [], room };
      return drafter.draw(request);
    },
  };
  return (name: keyof typeof calls, json: string): string =>
    JSON.stringify((calls[name] as (...given: unknown[]) => unknown)(...JSON.parse(json)));
}
