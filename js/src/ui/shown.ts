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

/** The reader has opened or closed a box. */
export interface Acted {
  keep: Box;
  /** Where the pointer is, if it did this. */
  at?: Point;
  /** The key of a callout that comes with it. */
  callout?: string;
  /** The ids of nodes that come with it. */
  nodes?: string[];
}

/** Why the next scene was asked for. With none, the change came from Python or is one of style. */
export type Intent =
  | Acted
  | { stay: true }
  | { centre: string[]; isExact?: boolean; scale?: number }
  | { present: true }
  | { restart: true; keepsSelection: boolean };
