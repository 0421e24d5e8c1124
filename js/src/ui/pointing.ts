// What hovering and clicking mean.

import { toScene } from "../scene/camera";
import { counterpart, type Hit, hitTest } from "../scene/queries";
import type { Point, Scene } from "../scene/scene";
import type { Context, Part } from "./context";
import type { Pointing } from "./gestures";
import type { Shown } from "./shown";
import { Tooltip } from "./tooltip";

const LINE_TOLERANCE = 4;

export class Pointer implements Pointing, Part {
  readonly tooltip = new Tooltip();
  #hover: Hit | null = null;
  #scene: Scene | null = null;
  /** What a double-click would open. By its second click the box may have moved, or lie under the details. */
  #clicked: { scene: Scene; box: number; at: Point } | null = null;

  constructor(private readonly context: Context) {}

  update(shown: Shown): void {
    if (shown.scene !== this.#scene) this.#hoverOver(shown, null);
    this.#scene = shown.scene;
    this.#repaint(shown);
  }

  hover(point: Point | null): void {
    const { session, surface } = this.context;
    const hit = point && this.#hitAt(point);
    if (session.shown) this.#hoverOver(session.shown, hit);
    surface.canvas.style.cursor = hit && hit.part !== "frame" && hit.part !== "wire" ? "pointer" : "";
    if (point && session.shown) this.tooltip.place(point, session.shown.scene, surface.camera, surface.onScreen());
  }

  click(point: Point, event: MouseEvent): void {
    const { session, actions } = this.context;
    const hit = this.#hitAt(point);
    const isStep = hit?.part === "previous" || hit?.part === "next";
    if (event.detail > 1 && !isStep) return;
    const adds = event.shiftKey || event.ctrlKey || event.metaKey;
    const scene = session.shown?.scene;
    this.#clicked = scene && (hit?.part === "box" || hit?.part === "frame") ? { scene, box: hit.box, at: point } : null;
    if (hit?.part === "toggle") actions.toggle(hit.box, point);
    else if (hit?.part === "beside") actions.toggleBeside(hit.box);
    else if (hit?.part === "previous" || hit?.part === "next") actions.stepCallout(hit.box, hit.part);
    else if (hit?.part === "chip") actions.toggleChip(hit.box);
    else if (hit?.part === "box") actions.selectBox(hit.box, adds ? "toggle" : "replace");
    else if (hit?.part === "wire" && session.shown)
      actions.selectBox(session.shown.scene.nets[hit.net].source, adds ? "toggle" : "replace");
    else if (!adds) session.host.update({ selected: [], _trace: null });
  }

  doubleClick(): void {
    const { session, actions } = this.context;
    const [clicked, scene] = [this.#clicked, session.shown?.scene];
    if (!clicked || !scene) return;
    const box = scene === clicked.scene ? clicked.box : counterpart(scene, clicked.scene.boxes[clicked.box]);
    actions.activate(box, clicked.at);
  }

  #hitAt(point: Point): Hit | null {
    const { shown } = this.context.session;
    const { camera } = this.context.surface;
    return shown && hitTest(shown.scene, toScene(camera, point), LINE_TOLERANCE / camera.scale);
  }

  #hoverOver(shown: Shown, hit: Hit | null): void {
    if (JSON.stringify(hit) === JSON.stringify(this.#hover)) return;
    this.#hover = hit;
    this.tooltip.describe(shown.scene, shown.folding, shown.state._overlay, hit, shown.state.color_by);
    this.#repaint(shown);
  }

  #repaint({ scene, theme, emphasis }: Shown): void {
    this.context.surface.show(scene, { theme, emphasis, hover: this.#hover });
  }
}
