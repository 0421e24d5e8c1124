// What every part of the screen is given. A part never imports the Viewer, which only puts the parts together.

import type { Actions } from "./actions";
import type { Notices } from "./notices";
import type { Session } from "./session";
import type { Shown } from "./shown";
import type { Surface } from "./surface";

export interface Context {
  session: Session;
  surface: Surface;
  actions: Actions;
  notices: Notices;
}

/** Told of each new moment, before it is painted. */
export interface Part {
  update(shown: Shown): void;
}
