// All that a view shows beside the model. Each key is a synced trait of GraphView in widget/view.py.

import type { Edit } from "./edits";
import type { Pin } from "./tensor-wire";
import type { Overlay, WirePage } from "./wire";

export type Expansion = string[] | "all";

/** A note is on a node, or on the group with that path. */
export interface Note {
  text: string;
  node?: string;
  group?: string;
  /** A node in the group, which holds the note where the group has no box of its own. */
  within: string;
  /** How many nodes the group has; 0 on a node. Python knows the note again by this and `within`. */
  size: number;
}

export interface TourStep {
  text: string;
  /** Highlighted nodes. */
  nodes: string[];
  /** All that is open during the step, so that it looks the same however one reaches it. Without it, nothing changes. */
  place?: Pick<State, "step" | "function" | "_expanded" | "_callouts" | "_revealed">;
  /** Those of `nodes` whose groups open so that they can be seen. */
  show: string[];
}

export interface State {
  selected: string[];
  function: string;
  step: string | number;
  query: string;
  /** "family", "dtype", "scope", "span", or the key of a series. */
  color_by: string;
  direction: "top-down" | "left-right";
  detail: "compact" | "full";
  /** Whether plumbing is left out. */
  simplify: boolean;
  theme: "auto" | "light" | "dark";
  height: number;
  /** By `expansionKey`, or "*" for every function of every step. With no entry, the first screen. */
  _expanded: Record<string, Expansion>;
  /** By `expansionKey`, the groups that are open beside. With no entry: none if `_expanded` has one, else the first screen's. */
  _callouts: Record<string, string[]>;
  /** The room that a browser last arranged the first screen for, so that Python finds the same one. */
  _room: { width: number; height: number } | null;
  /** No one has chosen `height`, so it is only the most that the view takes. */
  _fits_height: boolean;
  /** Ids of the nodes whose folded surroundings are shown. */
  _revealed: string[];
  _folding: boolean;
  /** Show only what lies within `steps` of these nodes. */
  _near: { nodes: string[]; steps: number } | null;
  _trace: "upstream" | "downstream" | null;
  _overlay: Overlay | null;
  _notes: Note[];
  _edits: Edit[];
  _pinned: Pin[];
  /** With no steps, a tour follows the execution order. */
  _tour: TourStep[];
  /** -1 before the tour starts. */
  _tour_step: number;
  /** The nodes to centre. The serial tells one request from the next. */
  _focus: { nodes: string[]; serial: number; scale?: number } | null;
}

export const STATE_KEYS = [
  "selected",
  "function",
  "step",
  "query",
  "color_by",
  "direction",
  "detail",
  "simplify",
  "theme",
  "height",
  "_expanded",
  "_callouts",
  "_room",
  "_fits_height",
  "_revealed",
  "_folding",
  "_near",
  "_trace",
  "_overlay",
  "_notes",
  "_edits",
  "_pinned",
  "_tour",
  "_tour_step",
  "_focus",
] as const satisfies (keyof State)[];

export interface Place {
  page: number;
  function: string;
}

export function pageIndex(pages: WirePage[], step: State["step"]): number {
  const index = typeof step === "number" ? step : pages.findIndex((page) => page.name === step);
  return index in pages ? index : 0;
}

/** Each function of each step remembers its own open groups, and so does a neighbourhood. */
export function expansionKey(state: State, place: Place): string {
  return state._near ? "near" : `${place.page}/${place.function}`;
}

/** What is open: in place, and beside. */
export interface Opening {
  expanded: Expansion;
  callouts: string[];
}

/** Exactly these groups are open, and in place. */
export function expanding(state: State, place: Place, expanded: Expansion): Pick<State, "_expanded" | "_callouts"> {
  return opening(state, place, { expanded, callouts: [] });
}

export function opening(
  state: State,
  place: Place,
  { expanded, callouts }: Opening,
): Pick<State, "_expanded" | "_callouts"> {
  const key = expansionKey(state, place);
  return { _expanded: { ...state._expanded, [key]: expanded }, _callouts: { ...state._callouts, [key]: callouts } };
}
