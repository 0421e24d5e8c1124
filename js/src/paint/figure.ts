// From a state to its picture, with no screen. Python's engine and the Export menu both use this.

import { search } from "../graph/query";
import type { State } from "../graph/state";
import type { Drafter } from "../scene/drafter";
import type { Scene } from "../scene/scene";
import { emphasisOf } from "./emphasis";
import { fillFrame } from "./framed";
import { type Framing, type Picture, pictureOf } from "./picture";
import type { Theme } from "./theme";

export function figureOf(drafter: Drafter, state: State, theme: Theme, framing: Framing = {}): Picture {
  const folding = drafter.folding(state);
  const { hits } = search(folding.model, state.query);
  const paint = (scene: Scene) =>
    pictureOf(scene, folding.model.page, { theme, emphasis: emphasisOf(scene, folding, state, hits) }, framing);
  if (!framing.size) return paint(drafter.draw({ state, show: [] }));
  return fillFrame(framing.size, (room) => drafter.draw({ state, show: [], room }), paint);
}
