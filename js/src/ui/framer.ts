// Where the camera goes when the scene changes, or when something must be seen.

import { clamp } from "../graph/collections";
import {
  centring,
  firstView,
  fitting,
  fittingScale,
  LEGIBLE_SCALE,
  pinning,
  toScene,
  toScreen,
  visibleArea,
} from "../scene/camera";
import { countByBox, counterpart, visitBoxes } from "../scene/queries";
import { type Box, boundsOf, centreOf, type Rect, type Scene, type Size } from "../scene/scene";
import type { Session } from "./session";
import type { Intent, Shown } from "./shown";
import type { Surface } from "./surface";

const MARGIN = 24;
const MOST_ANIMATED = 600;
const DOUBLE_CLICK_MILLISECONDS = 350;

export class Framer {
  constructor(
    private readonly session: Session,
    private readonly surface: Surface,
    /** Panels that may lie over the canvas. */
    private readonly covers: HTMLElement[],
  ) {}

  /** The part of the canvas that no panel covers. */
  #clearSize(): Size {
    let { width, height } = this.surface.size;
    for (const root of this.covers) {
      if (root.hidden || root.offsetWidth < 200) continue;
      if (root.offsetTop > 0) height = Math.min(height, root.offsetTop);
      else width = Math.min(width, root.offsetLeft);
    }
    return { width, height };
  }

  fit(): void {
    const scene = this.session.shown?.scene;
    if (scene) this.surface.frameWith(() => fitting(scene.boxes[0], this.#clearSize()));
  }

  /** Pan as little as shows `rect`, or its start if it is too large. */
  bringIntoView(rect: Rect): void {
    const { surface } = this;
    const { camera } = surface;
    const clear = this.#clearSize();
    const seen = toScreen(camera, rect);
    const shift = (start: number, length: number, room: number) =>
      clamp(0, MARGIN - start, room - MARGIN - start - length);
    const [dx, dy] = [shift(seen.x, seen.width, clear.width), shift(seen.y, seen.height, clear.height)];
    if (dx || dy) surface.moveTo({ ...camera, x: camera.x - dx / camera.scale, y: camera.y - dy / camera.scale }, true);
  }

  /** The details panel has just opened. If it hides the selected box, move that aside, though not during a double-click. */
  uncoverSelection(): void {
    const { surface } = this;
    const { shown } = this.session;
    const box = shown?.scene.boxes[this.session.cursor()];
    if (!box || box.shape === "frame") return;
    const { x, y } = centreOf(toScreen(surface.camera, box));
    const clear = this.#clearSize();
    if ((x < clear.width && y < clear.height) || x > surface.size.width || y > surface.size.height) return;
    setTimeout(() => this.session.shown?.scene === shown.scene && this.bringIntoView(box), DOUBLE_CLICK_MILLISECONDS);
  }

  /** Place the camera on `now`, which took the place of `before`. */
  reframe(now: Shown, before: Shown | null, intent: Intent | null): void {
    const { surface } = this;
    const { scene } = now;
    const isSamePlace =
      before?.pages === now.pages &&
      before.scene.function === scene.function &&
      before.scene.isHorizontal === scene.isHorizontal;
    if (intent && "centre" in intent) this.#centre(now, intent.centre, intent.isExact);
    else if (intent && "present" in intent) this.#present(now, intent.present);
    else if (
      !isSamePlace ||
      (intent && "restart" in intent) ||
      String(before.state._near?.steps) !== String(now.state._near?.steps)
    )
      this.#restart(scene);
    else if (before.scene.page !== scene.page) this.#keepAcrossSteps(before, now);
    else if (before.scene !== scene) this.#keepAcrossScenes(before.scene, scene, intent);
    surface.schedule();
  }

  #restart(scene: Scene): void {
    this.surface.frameWith(() => firstView(scene, this.#clearSize()));
  }

  #boundsOfNodes({ scene, model }: Shown, ids: string[]): Rect | null {
    const boxes = [...countByBox(scene, model.nodesOf(ids)).keys()].map((index) => scene.boxes[index]);
    return boxes.length ? boundsOf(boxes) : null;
  }

  #centre(shown: Shown, ids: string[], isExact = false): void {
    const { surface } = this;
    const bounds = this.#boundsOfNodes(shown, ids);
    if (!bounds) return this.#restart(shown.scene);
    const scale = surface.camera.scale >= LEGIBLE_SCALE ? surface.camera.scale : 1;
    surface.frameWith((viewport) =>
      centring(centreOf(bounds), viewport, ids.length > 1 ? fittingScale(bounds, viewport) : scale),
    );
    // In a narrow view the details panel reaches the centre.
    if (!isExact) this.bringIntoView(bounds);
  }

  #present(shown: Shown, ids: string[]): void {
    const { surface } = this;
    const framing = () => {
      const clear = this.#clearSize();
      const bounds = this.#boundsOfNodes(shown, ids);
      if (!bounds || fittingScale(shown.scene, clear) >= LEGIBLE_SCALE) return firstView(shown.scene, clear);
      return fitting({ ...bounds, y: bounds.y - 2 * MARGIN, height: bounds.height + 4 * MARGIN }, clear);
    };
    if (surface.size.width) surface.animate({ from: surface.camera });
    surface.frameWith(framing);
  }

  #keepAcrossSteps(before: Shown, now: Shown): void {
    const { surface } = this;
    const { camera } = surface;
    const [from, to] = [before, now].map((shown) => this.#boundsOfNodes(shown, shown.state.selected));
    if (from && to) return surface.moveTo(pinning(centreOf(to), centreOf(toScreen(camera, from)), camera.scale));
    const { isHorizontal, width, height } = now.scene;
    const [dx, dy] = [(width - before.scene.width) / 2, (height - before.scene.height) / 2];
    surface.moveTo(isHorizontal ? { ...camera, y: camera.y + dy } : { ...camera, x: camera.x + dx });
  }

  #keepAcrossScenes(before: Scene, scene: Scene, intent: Extract<Intent, { keep: Box }> | null): void {
    const { surface } = this;
    const camera = surface.camera;
    const seen: Box[] = [];
    visitBoxes(before, visibleArea(camera, surface.size), (box, index) => !index || seen.push(box) < MOST_ANIMATED);
    const middle = centreOf(visibleArea(camera, surface.size));
    const distance = (box: Box) => Math.hypot(centreOf(box).x - middle.x, centreOf(box).y - middle.y);
    const anchor =
      intent?.keep ?? seen.filter((box) => box.shape !== "frame").sort((a, b) => distance(a) - distance(b))[0];
    const target = anchor && scene.boxes[counterpart(scene, anchor)];
    if (!target || (!intent && surface.framing)) this.#restart(scene);
    else {
      // The same spot of the group stays under the pointer: its triangle, or as far across its header.
      const screen = intent?.at ?? centreOf(toScreen(camera, anchor));
      const spot = toScene(camera, screen);
      const [dx, dy] = [spot.x - anchor.x, spot.y - anchor.y];
      const x = target.x + (dx < MARGIN ? dx : (dx * target.width) / anchor.width);
      surface.moveTo(pinning({ x, y: target.y + Math.min(dy, target.height / 2) }, screen, camera.scale));
    }
    // A group that Python opened may be anywhere. It is the innermost of one chain of new frames.
    const wasOpen = new Set(before.expanded);
    const opened = intent ? [] : scene.boxes.filter((box) => box.shape === "frame" && box.key && !wasOpen.has(box.key));
    const isOneChain =
      opened.length > 0 && opened.every((box, at) => !at || scene.boxes[box.parent] === opened[at - 1]);
    if (isOneChain) return this.bringIntoView(opened[opened.length - 1]);

    const origins = new Map<number, Rect>();
    for (const box of seen.length < MOST_ANIMATED ? seen : []) {
      const index = counterpart(scene, box);
      const was = toScreen(camera, box);
      const { scale } = surface.camera;
      if (index > 0 && !origins.has(index))
        origins.set(index, { ...toScene(surface.camera, was), width: was.width / scale, height: was.height / scale });
    }
    surface.animate({ origins });
  }
}
