// The whole view holds the focus, so that no key meant for it reaches the notebook, where D twice deletes a cell.

import type { Host } from "./host";

export function holdFocus(root: HTMLElement, isOnGraph: (event: KeyboardEvent) => boolean, signal: AbortSignal): void {
  // A click on anything that takes no focus of its own then gives it to the view. In Safari, buttons are such.
  root.tabIndex = -1;
  // JupyterLab would move the focus to the cell, and take a shift-click for a range of cells.
  root.addEventListener("mousedown", (event) => event.stopPropagation());

  // Jupyter takes every key unless the focused element itself has this attribute. It keeps those that save and
  // run. Notebook 7 looks while the event is on its way down, so this must come earlier still.
  const claim = (event: KeyboardEvent) => {
    const { key, ctrlKey, metaKey, shiftKey, target } = event;
    const saves = key === "s" && (ctrlKey || metaKey);
    const runs = key === "Enter" && (ctrlKey || metaKey || shiftKey) && isOnGraph(event);
    if (target instanceof Element && root.contains(target))
      target.toggleAttribute("data-lm-suppress-shortcuts", !saves && !runs);
  };
  window.addEventListener("keydown", claim, { capture: true, signal });
}

/** Hand the focus back: to the cell, or to the page around a frame. A page of its own keeps it. */
export function leave(root: HTMLElement, { ownsPage }: Host): void {
  if (root.matches(":fullscreen")) return void document.exitFullscreen();
  if (ownsPage) return window.parent.focus();
  // marimo puts a widget in a shadow root.
  const outside = (root.getRootNode() as ShadowRoot).host ?? root.parentElement;
  const cell = outside?.closest<HTMLElement>(".jp-Cell") ?? outside?.closest<HTMLElement>("[tabindex]");
  if (cell) cell.focus({ preventScroll: true });
  else (root.querySelector<HTMLElement>(":focus") ?? root).blur();
}
