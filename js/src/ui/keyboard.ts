// The keys. All that the pointer can do on the canvas has one.

import { nodeTitle, shorten, typeText } from "../graph/format";
import { centreOf, type Scene } from "../scene/scene";
import type { Shown, Viewer } from "./viewer";

export const KEY_HELP = [
  ["↓ ↑", "Follow an edge forwards, backwards (→ ← when left to right)"],
  ["← →", "The box beside this one"],
  ["Shift + arrow", "Add to the selection"],
  ["Alt + arrow", "Pan"],
  ["Enter", "Open a group, a function or a chip"],
  ["Backspace", "Close the group around, or go back a function"],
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

const ARROWS: Record<string, [number, number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
const PAN_STEP = 80;
const ZOOM_STEP = 1.25;

export function attachKeys(viewer: Viewer, signal: AbortSignal): void {
  const { root, surface } = viewer;
  const isForHost = ({ key, ctrlKey, metaKey, shiftKey, target }: KeyboardEvent) =>
    key === "s" ? ctrlKey || metaKey : key === "Enter" && (ctrlKey || metaKey || shiftKey) && target === surface.canvas;
  // Jupyter takes every key unless the focused element itself has this attribute. It keeps those that save and
  // run. Notebook 7 looks while the event is on its way down, so this must come earlier still.
  const claim = (event: KeyboardEvent) => {
    const { target } = event;
    if (target instanceof Element && root.contains(target))
      target.toggleAttribute("data-lm-suppress-shortcuts", !isForHost(event));
  };
  window.addEventListener("keydown", claim, { capture: true, signal });
  root.addEventListener("keydown", (event) => isForHost(event) || onKey(viewer, event));
}

function onKey(viewer: Viewer, event: KeyboardEvent): void {
  const { actions, tour, shown, surface } = viewer;
  if (!shown || event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) return;
  const isOnCanvas = event.target === surface.canvas;
  const arrow = ARROWS[event.key];
  const zoom = (factor: number) => () => surface.zoomAt(centreOf({ x: 0, y: 0, ...surface.size }), factor);
  const commands: Record<string, () => void> = {
    o: () => actions.expand("all"),
    c: () => actions.expand([]),
    "+": zoom(ZOOM_STEP),
    "=": zoom(ZOOM_STEP),
    "-": zoom(1 / ZOOM_STEP),
    f: () => viewer.framer.fit(),
    0: () => actions.reset(),
    "/": () => viewer.toolbar.search.focus(),
    u: () => actions.trace("upstream"),
    d: () => actions.trace("downstream"),
    n: () => actions.isolate(shown.state._near ? null : 2),
    "[": () => actions.moveStep(-1),
    "]": () => actions.moveStep(1),
    k: () => actions.nextChange(-1),
    j: () => actions.nextChange(1),
    t: () => tour.start(),
    "?": () => viewer.bars.toggleHelp(),
    escape: () => actions.dismiss(),
    backspace: () => actions.leave(),
    ...(isOnCanvas && { enter: () => actions.activate(viewer.cursor()) }),
  };
  const command = commands[event.key.toLowerCase()];
  if (command) command();
  else if (arrow?.[0] && tour.isRunning && !event.altKey) tour.move(arrow[0]);
  else if (!arrow || !isOnCanvas) return;
  else if (event.altKey) surface.panBy(-arrow[0] * PAN_STEP, -arrow[1] * PAN_STEP);
  else moveCursor(viewer, shown, arrow, event.shiftKey);
  event.preventDefault();
  event.stopPropagation();
}

function moveCursor(viewer: Viewer, shown: Shown, [dx, dy]: [number, number], extend: boolean): void {
  const { scene } = shown;
  const [sideways, onwards] = scene.isHorizontal ? [dy, dx] : [dx, dy];
  const from = viewer.cursor();
  const firstLeaf = (start: number) => scene.boxes.findIndex((box, index) => index >= start && box.shape !== "frame");
  let to = firstLeaf(Math.max(0, from));
  if (from > 0 && to === from) to = onwards ? alongEdge(scene, from, onwards) : beside(scene, from, sideways);
  if (to < 0) return;
  viewer.actions.selectBox(to, extend ? "add" : "replace");
  viewer.framer.bringIntoView(scene.boxes[to]);
}

function nearest(candidates: number[], distance: (index: number) => number): number {
  return candidates.reduce((best, index) => (best < 0 || distance(index) < distance(best) ? index : best), -1);
}

function alongEdge(scene: Scene, from: number, direction: number): number {
  const ends = scene.wires.filter((wire) => wire.target >= 0).map((wire) => [scene.nets[wire.net].source, wire.target]);
  const [near, far] = direction > 0 ? [0, 1] : [1, 0];
  const centre = centreOf(scene.boxes[from]);
  const distance = (index: number) =>
    Math.hypot(centreOf(scene.boxes[index]).x - centre.x, centreOf(scene.boxes[index]).y - centre.y);
  return nearest(
    ends.filter((pair) => pair[near] === from && pair[far] !== from).map((pair) => pair[far]),
    distance,
  );
}

function beside(scene: Scene, from: number, direction: number): number {
  const [across, along] = scene.isHorizontal ? (["y", "x"] as const) : (["x", "y"] as const);
  const offset = (index: number, axis: "x" | "y") =>
    centreOf(scene.boxes[index])[axis] - centreOf(scene.boxes[from])[axis];
  const candidates = scene.boxes.flatMap((box, index) =>
    box.shape !== "frame" && offset(index, across) * direction > 1 ? index : [],
  );
  return nearest(candidates, (index) => Math.abs(offset(index, across)) + 4 * Math.abs(offset(index, along)));
}

/** What the live region says of a box. */
export function spoken({ scene, model, folding }: Shown, index: number): string {
  const { key, shape, title, suffix, lines, node } = scene.boxes[index];
  if (key)
    return [`${shape === "frame" ? "Open" : "Closed"} group ${title}`, suffix, ...lines].filter(Boolean).join(", ");
  const results = model.results(node);
  const users = model.outputs(node).flatMap((value) => folding.users(value));
  const parts = [
    nodeTitle(model, node),
    model.name(node),
    results.length ? typeText(model, results[0]) : "",
    `used by ${users.length}`,
  ];
  return [...new Set(parts)]
    .filter(Boolean)
    .map((part) => shorten(part, 120))
    .join(", ");
}
