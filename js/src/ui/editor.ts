// The author's edits by hand: a context menu, a box to type a name in, undo, and the same edits as Python.

import { clamp } from "../graph/collections";
import { type Edit, pythonOf } from "../graph/edits";
import { opening } from "../graph/state";
import { toScene, toScreen } from "../scene/camera";
import { calloutsOf } from "../scene/openings";
import { boxesOfSelection, hitTest, nodesOfBox } from "../scene/queries";
import { centreOf, type Point, type Scene } from "../scene/scene";
import type { Context, Part } from "./context";
import { element, withAttributes } from "./dom";
import { type Choice, Menu } from "./menu";
import type { Shown } from "./shown";

const EDGE = 6;

export class Editor implements Part {
  readonly #menu = new Menu("", () => this.#choices(), "context-menu");
  readonly #input = withAttributes(element("input", "naming"), { "aria-label": "Name", hidden: "" });
  readonly parts = [this.#menu.root, this.#input];
  #onNamed: ((text: string) => void) | null = null;
  /** A group that was just asked for, which the next scene makes or refuses. */
  #awaited: { name: string; before: Scene } | null = null;
  #at: Point = { x: 0, y: 0 };

  constructor(private readonly context: Context) {
    const { surface } = context;
    const input = this.#input;
    // The menu's own button is never seen, and only hands the focus back.
    withAttributes(this.#menu.button, { tabindex: -1, "aria-hidden": true }).addEventListener("focus", () =>
      surface.focus(),
    );
    surface.canvas.addEventListener("contextmenu", (event) => this.#onContextMenu(event));
    input.addEventListener("blur", () => {
      input.hidden = true;
    });
    input.addEventListener("keydown", ({ key, isComposing }) => {
      if (isComposing || (key !== "Enter" && key !== "Escape")) return;
      surface.focus();
      if (key === "Enter" && input.value.trim()) this.#onNamed?.(input.value.trim());
    });
  }

  update({ scene, state }: Shown): void {
    // Later, a group may be out of sight or in another function, and that is no reason to drop it.
    if (!this.#awaited || state._edits.at(-1)?.text !== this.#awaited.name || scene === this.#awaited.before) return;
    this.#awaited = null;
    if (!scene.refusal) return;
    this.context.notices.say(`Not grouped: ${scene.refusal}`);
    this.undo();
  }

  /** For the View menu too. */
  history(): Choice[] {
    if (!this.context.session.host.state()._edits.length) return [];
    return [
      { label: "Undo the last edit", aside: "Z", run: () => this.undo() },
      { label: "Copy edits as Python", run: () => this.#copy() },
    ];
  }

  hide(): void {
    this.#add("hide", "");
  }

  undo(): void {
    const edits = this.context.session.host.state()._edits;
    if (edits.length) this.#set(edits.slice(0, -1), edits[edits.length - 1].kind);
  }

  #onContextMenu(event: MouseEvent): void {
    const { session, surface, actions } = this.context;
    const { shown } = session;
    if (!shown || (event.shiftKey && event.button === 2)) return;
    const cursor = shown.scene.boxes[session.cursor()];
    const isByKey = event.button !== 2 && !event.ctrlKey && cursor !== undefined;
    this.#at = isByKey ? centreOf(toScreen(surface.camera, cursor)) : surface.pointOf(event);
    const hit = isByKey ? null : hitTest(shown.scene, toScene(surface.camera, this.#at), 0);
    const box = hit && hit.part !== "wire" && hit.part !== "frame" ? hit.box : -1;
    if (box > 0 && !shown.emphasis.selected.has(box)) {
      const hadDetails = shown.state.selected.length > 0 && !session.dismissed;
      actions.selectBox(box, "replace");
      // To open them now would push the box away from under its menu.
      if (!hadDetails) session.dismissed = session.host.state().selected;
    }
    if (!this.#choices().length) return;
    event.preventDefault();
    event.stopPropagation();
    this.#menu.openAt(this.#at, surface.onScreen());
  }

  /** The boxes that are selected whole. */
  #chosen(): number[] {
    const { shown, host } = this.context.session;
    return shown ? boxesOfSelection(shown.scene, shown.model.nodesOf(host.state().selected)).whole : [];
  }

  #choices(): (Choice | null)[] {
    const { session, actions } = this.context;
    const { scene } = session.shown as Shown;
    const [first, ...others] = this.#chosen();
    const box = others.length ? undefined : scene.boxes[first];
    const opens = box?.key
      ? [{ label: box.shape === "frame" ? "Close" : "Open in place", aside: "Enter", run: () => actions.toggle(first) }]
      : [];
    if (box?.key && !box.callout && box.shape !== "terminal") {
      const label = calloutsOf(scene, first).length ? "Close the callout" : "Open beside";
      opens.push({ label, aside: "B", run: () => actions.toggleBeside(first) });
    }
    const edits: Choice[] =
      first === undefined
        ? []
        : [
            { label: "Hide", aside: "H", run: () => this.hide() },
            box
              ? {
                  label: "Rename…",
                  run: () => this.#ask(box.isStack ? "" : box.title, (text) => this.#add("rename", text)),
                }
              : { label: "Group…", run: () => this.#ask("", (text) => this.#add("group", text)) },
            { label: "Show only this", run: () => this.#add("only", "") },
          ];
    const sections = [opens, edits, this.history()].filter((section) => section.length);
    return sections.flatMap((section, at) => (at ? [null, ...section] : section));
  }

  #ask(text: string, onNamed: (text: string) => void): void {
    const input = Object.assign(this.#input, { value: text, hidden: false });
    const { x, y, width, height } = this.context.surface.onScreen();
    input.style.left = `${clamp(this.#at.x, x, x + width - input.offsetWidth - EDGE)}px`;
    input.style.top = `${clamp(this.#at.y, y, y + height - input.offsetHeight - EDGE)}px`;
    this.#onNamed = onNamed;
    input.focus({ preventScroll: true });
    input.select();
  }

  #add(kind: Edit["kind"], text: string): void {
    const { shown, host } = this.context.session;
    const boxes = this.#chosen();
    if (!shown || !boxes.length) return;
    const { scene, model } = shown;
    const targets = boxes.map((box) => scene.boxes[box].key || model.id(scene.boxes[box].node));
    const nodes = boxes.flatMap((box) => nodesOfBox(scene, box)).map((node) => model.id(node));
    if (kind === "group") this.#awaited = { name: text, before: scene };
    this.#set([...host.state()._edits, { kind, targets, nodes, text }], kind);
  }

  #set(edits: Edit[], kind: Edit["kind"]): void {
    const { session } = this.context;
    const { scene } = session.shown as Shown;
    const state = session.host.state();
    if (kind === "only")
      session.change(
        { _edits: edits, _expanded: {}, _callouts: {}, _near: null, selected: [] },
        { restart: true, keepsSelection: false },
      );
    else session.change({ ...opening(state, scene, scene), _edits: edits, selected: [] }, null);
  }

  #copy(): void {
    const { session, notices } = this.context;
    const text = pythonOf(session.host.state()._edits);
    // Where the page may not use the clipboard, the text is shown to be copied by hand.
    (navigator.clipboard?.writeText(text) ?? Promise.reject()).then(
      () => notices.say("Copied"),
      () => this.#ask(text.replaceAll("\n", "; "), () => {}),
    );
  }
}
