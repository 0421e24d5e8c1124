import type { Folding } from "../graph/folding";
import type { Model } from "../graph/model";
import type { State } from "../graph/state";
import type { WirePage } from "../graph/wire";
import type { Emphasis } from "../paint/emphasis";
import type { Theme } from "../paint/theme";
import type { Box, Point, Scene } from "../scene/scene";

/** All that is on the screen, as of one moment. */
export interface Shown {
  pages: WirePage[];
  model: Model;
  folding: Folding;
  scene: Scene;
  state: State;
  theme: Theme;
  emphasis: Emphasis;
  hits: number[];
  queryError: string;
  /** The node after which "Split here" cuts, or -1. */
  cut: number;
}

/** Why the next scene was asked for. */
export type Intent =
  { keep: Box; at: Point } | { centre: string[]; isExact?: boolean } | { present: string[] } | { restart: true };
