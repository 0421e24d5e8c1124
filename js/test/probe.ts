// An entry for Python's tests (tests/probe.py), which look at scenes and search hits. It is not shipped.

import { search } from "../src/graph/query";
import type { State } from "../src/graph/state";
import type { WirePage } from "../src/graph/wire";
import { Drafter } from "../src/scene/drafter";
import type { Size } from "../src/scene/scene";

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
    scene(state: State, room?: Size) {
      const request = { state, show: [], room };
      return drafter.draw(request);
    },
  };
  return (name: keyof typeof calls, json: string): string =>
    JSON.stringify((calls[name] as (...given: unknown[]) => unknown)(...JSON.parse(json)));
}
