// The list of keys.

import { button, element, table, withAttributes } from "./dom";
import type { Surface } from "./surface";

const KEY_HELP = [
  ["↓ ↑", "Follow an edge forwards, backwards (→ ← when left to right)"],
  ["← →", "The box beside this one"],
  ["Shift + arrow", "Add to the selection"],
  ["Alt + arrow", "Pan"],
  ["Enter", "Open a group, a function or a chip"],
  ["B", "Open a group beside its box, or close that callout"],
  [", .", "The previous, next block in a callout"],
  ["Backspace", "Close the group around, or go back a function"],
  ["H, Z", "Hide the selection, undo an edit; a right click offers more"],
  ["O, C", "Open all, close all"],
  ["+ −", "Zoom"],
  ["F, 0", "Fit, first screen"],
  ["/", "Search; Enter goes through the hits"],
  ["U, D, N", "Trace upstream, downstream; show only what is near"],
  ["[ ]", "Previous, next step"],
  ["K, J", "Previous, next change"],
  ["T", "Start a tour; ← → go through it"],
  ["Esc", "Close, or clear the selection"],
  ["Ctrl + wheel", "Zoom; after a click, the wheel alone"],
];

export class Help {
  readonly root = withAttributes(
    element(
      "div",
      "help",
      button("×", () => this.toggle(), "close", "Close"),
      element("h3", "", "Keys"),
      table(KEY_HELP),
    ),
    { role: "dialog", "aria-label": "Keys", hidden: "" },
  );

  constructor(private readonly surface: Surface) {}

  toggle(): void {
    this.root.hidden = !this.root.hidden;
    this.surface.focus();
  }
}
