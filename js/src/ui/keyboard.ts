// The keys. All that the pointer can do on the canvas has one.

import { centreOf, type Scene } from "../scene/scene";
import type { Context } from "./context";
import type { Framer } from "./framer";
import type { Help } from "./help";
import type { Shown } from "./shown";
import type { Toolbar } from "./toolbar";
import type { Tour } from "./tour";

interface Controls extends Context {
  framer: Framer;
  tour: Tour;
  help: Help;
  toolbar: Toolbar;
}

const ARROWS: Record<string, [number, number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
const PAN_STEP = 80;
const ZOOM_STEP = 1.25;

export function attachKeys(root: HTMLElement, controls: Controls, signal: AbortSignal): void {
  const { surface } = controls;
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
  root.addEventListener("keydown", (event) => isForHost(event) || onKey(controls, event));
}

function onKey(controls: Controls, event: KeyboardEvent): void {
  const { actions, tour, session, surface } = controls;
  const { shown } = session;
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
    f: () => controls.framer.fit(),
    0: () => actions.reset(),
    "/": () => controls.toolbar.search.focus(),
    u: () => actions.trace("upstream"),
    d: () => actions.trace("downstream"),
    n: () => actions.isolate(shown.state._near ? null : 2),
    "[": () => actions.moveStep(-1),
    "]": () => actions.moveStep(1),
    k: () => actions.nextChange(-1),
    j: () => actions.nextChange(1),
    t: () => tour.start(),
    "?": () => controls.help.toggle(),
    escape: () => dismiss(controls),
    backspace: () => actions.leave(),
    ...(isOnCanvas && { enter: () => actions.activate(session.cursor()) }),
  };
  const command = commands[event.key.toLowerCase()];
  if (command) command();
  else if (arrow?.[0] && tour.isRunning && !event.altKey) tour.move(arrow[0]);
  else if (!arrow || !isOnCanvas) return;
  else if (event.altKey) surface.panBy(-arrow[0] * PAN_STEP, -arrow[1] * PAN_STEP);
  else moveCursor(controls, shown, arrow, event.shiftKey);
  event.preventDefault();
  event.stopPropagation();
}

/** Escape: put away the most recent thing that is in the way. */
function dismiss({ help, tour, actions, session: { host }, surface }: Controls): void {
  const state = host.state();
  if (!help.root.hidden) help.toggle();
  else if (tour.isRunning) tour.stop();
  else if (state._near) actions.isolate(null);
  else if (state.selected.length || state._trace) host.update({ selected: [], _trace: null });
  else surface.canvas.blur();
}

function moveCursor(controls: Controls, shown: Shown, [dx, dy]: [number, number], extend: boolean): void {
  const { scene } = shown;
  const [sideways, onwards] = scene.isHorizontal ? [dy, dx] : [dx, dy];
  const from = controls.session.cursor();
  const firstLeaf = (start: number) => scene.boxes.findIndex((box, index) => index >= start && box.shape !== "frame");
  let to = firstLeaf(Math.max(0, from));
  if (from > 0 && to === from) to = onwards ? alongEdge(scene, from, onwards) : beside(scene, from, sideways);
  if (to < 0) return;
  controls.actions.selectBox(to, extend ? "add" : "replace");
  controls.framer.bringIntoView(scene.boxes[to]);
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
