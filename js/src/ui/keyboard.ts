// The keys. All that the pointer can do on the canvas has one.

import { neighbour } from "../scene/neighbours";
import { centreOf } from "../scene/scene";
import type { Context } from "./context";
import type { Editor } from "./editor";
import { holdFocus, leave } from "./focus";
import type { Framer } from "./framer";
import type { Help } from "./help";
import type { Shown } from "./shown";
import type { Toolbar } from "./toolbar";
import type { Tour } from "./tour";

interface Controls extends Context {
  framer: Framer;
  tour: Tour;
  help: Help;
  editor: Editor;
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
  const isOnGraph = ({ target }: KeyboardEvent) => target === controls.surface.canvas || target === root;
  holdFocus(root, isOnGraph, signal);
  root.addEventListener("keydown", (event) => {
    const isUndo = event.key === "z" && isOnGraph(event) && controls.session.host.state()._edits.length > 0;
    if (((event.ctrlKey || event.metaKey) && !isUndo) || (event.key === "Enter" && event.shiftKey && isOnGraph(event)))
      return;
    const isTyped = event.target instanceof HTMLInputElement;
    if (event.key === "Escape" && !isTyped && !dismiss(controls)) return leave(root, controls.session.host);
    if (!isTyped && (event.key === "Escape" || onKey(controls, event, isOnGraph(event)))) event.preventDefault();
    // VS Code and Colab act on any key that reaches the window: A adds a cell, X cuts one. Function keys are theirs.
    if (!/^F\d/.test(event.key)) event.stopPropagation();
  });
}

/** Whether the key has a meaning here. */
function onKey(controls: Controls, event: KeyboardEvent, isOnGraph: boolean): boolean {
  const { actions, tour, session, surface } = controls;
  const { shown } = session;
  if (!shown) return false;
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
    b: () => actions.toggleBeside(session.cursor()),
    ",": () => actions.stepCallout(session.cursor(), "previous"),
    ".": () => actions.stepCallout(session.cursor(), "next"),
    h: () => controls.editor.hide(),
    z: () => controls.editor.undo(),
    backspace: () => actions.leave(),
    ...(isOnGraph && { enter: () => actions.activate(session.cursor()) }),
  };
  const command = commands[event.key.toLowerCase()];
  if (command) command();
  else if (arrow?.[0] && tour.isRunning && !event.altKey) tour.move(arrow[0]);
  else if (!arrow || !isOnGraph) return false;
  else if (event.altKey) surface.panBy(-arrow[0] * PAN_STEP, -arrow[1] * PAN_STEP);
  else moveCursor(controls, shown, arrow, event.shiftKey);
  return true;
}

/** Escape: put away the most recent thing that is in the way. False if there is none. */
function dismiss({ help, tour, actions, session: { host } }: Controls): boolean {
  const state = host.state();
  if (!help.root.hidden) help.toggle();
  else if (tour.isRunning) tour.stop();
  else if (state._near) actions.isolate(null);
  else if (state.selected.length || state._trace) host.update({ selected: [], _trace: null });
  else return false;
  return true;
}

function moveCursor(
  { session, actions, framer }: Controls,
  { scene }: Shown,
  arrow: [number, number],
  extend: boolean,
): void {
  const from = session.cursor();
  const to = from > 0 ? neighbour(scene, from, arrow) : framer.firstInSight();
  if (to < 0) return;
  actions.selectBox(to, extend ? "add" : "replace");
  framer.bringIntoView(scene.boxes[to]);
}
