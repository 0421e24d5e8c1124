// The canvas: its size, what lies over it, and the frames that are painted on it.

import { CanvasPen } from "../paint/canvas-pen";
import { drawScene, type Look } from "../paint/draw";
import { type Camera, visibleArea } from "../scene/camera";
import type { Point, Rect, Scene, Size } from "../scene/scene";
import { element, withAttributes } from "./dom";
import { Lens, type Motion } from "./lens";
import { watchOnScreen } from "./on-screen";

const ANIMATION_MILLISECONDS = 200;
/** A narrower thing that lies over the canvas is only a button. */
const NARROWEST_COVER = 200;

export interface SurfaceListener {
  onResized(): void;
  onPainted(): void;
}

export class Surface extends Lens {
  readonly canvas = withAttributes(element("canvas", "canvas"), {
    tabindex: 0,
    role: "application",
    "aria-label": "Graph. Arrow keys follow the edges; question mark lists the keys.",
  });
  /** Holds the canvas and all that lies over it. */
  readonly stage = element("div", "stage", this.canvas);
  /** Panels that may lie over the right or the lower side of the canvas. */
  readonly covers: HTMLElement[] = [];
  readonly #onScreen: () => Rect | null;
  #look: Look | null = null;
  #animation: (Motion & { start: number }) | null = null;
  #frame = 0;

  constructor(
    private readonly listener: SurfaceListener,
    signal: AbortSignal,
  ) {
    super();
    const resizes = new ResizeObserver(() => {
      listener.onResized();
      this.#paint();
    });
    resizes.observe(this.stage);
    // A canvas that was off the screen may have lost its pixels, and the minimap finds its place at each frame.
    this.#onScreen = watchOnScreen(this.stage, () => this.schedule(), signal);
    this.canvas.addEventListener("contextrestored", () => this.schedule(), { signal });
    // Browser zoom changes the pixel density, and not always the canvas's size.
    window.addEventListener("resize", () => this.schedule(), { signal });
    signal.addEventListener("abort", () => {
      resizes.disconnect();
      cancelAnimationFrame(this.#frame);
      this.scene = this.#look = null;
      this.canvas.width = this.canvas.height = 0;
    });
  }

  show(scene: Scene, look: Look): void {
    if (scene !== this.scene) this.#animation = null;
    [this.scene, this.#look] = [scene, look];
    this.schedule();
  }

  measure(): void {
    const { clientWidth: width, clientHeight: height } = this.stage;
    if (width && height) this.size = { width, height };
  }

  uncovered(): Size {
    let { width, height } = this.size;
    for (const { hidden, offsetWidth, offsetTop, offsetLeft } of this.covers) {
      if (hidden || offsetWidth < NARROWEST_COVER) continue;
      if (offsetTop > 0) height = Math.min(height, offsetTop);
      else width = Math.min(width, offsetLeft);
    }
    return { width, height };
  }

  onScreen(): Rect {
    return this.#onScreen() ?? { x: 0, y: 0, ...this.size };
  }

  animate(motion: Motion | null): void {
    if (motion && !matchMedia("(prefers-reduced-motion: reduce)").matches)
      this.#animation = { ...motion, start: performance.now() };
    else if (this.#animation?.from) this.#animation = null;
  }

  /** Where an event happened on the canvas, even inside a scaled slide. */
  pointOf({ clientX, clientY }: MouseEvent): Point {
    const { left, top, width } = this.canvas.getBoundingClientRect();
    const zoom = width / this.size.width || 1;
    return { x: (clientX - left) / zoom, y: (clientY - top) / zoom };
  }

  /** For the keys that may follow. The ring is kept for those who come by the Tab key. */
  focus(): void {
    this.canvas.focus({ preventScroll: true, focusVisible: false });
  }

  schedule(): void {
    if (this.scene) this.#frame ||= requestAnimationFrame(() => this.#paint());
  }

  #paint(): void {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    const context = this.canvas.getContext("2d", { alpha: false });
    const [scene, look] = [this.scene, this.#look];
    if (!scene || !look || !this.size.width || !context) return;
    const density = devicePixelRatio;
    const [width, height] = [Math.round(this.size.width * density), Math.round(this.size.height * density)];
    if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
    // The stage may end within a pixel, and a canvas that was stretched to that would blur.
    Object.assign(this.canvas.style, { width: `${width / density}px`, height: `${height / density}px` });

    const elapsed = this.#animation ? (performance.now() - this.#animation.start) / ANIMATION_MILLISECONDS : 1;
    if (elapsed >= 1) this.#animation = null;
    const progress = 1 - (1 - Math.min(1, elapsed)) ** 3;
    const { from = this.camera, origins } = this.#animation ?? {};
    const part = (key: keyof Camera) => from[key] + (this.camera[key] - from[key]) * progress;
    const camera = { x: part("x"), y: part("y"), scale: part("scale") };

    context.resetTransform();
    context.fillStyle = look.theme.background;
    context.fillRect(0, 0, width, height);
    const pen = new CanvasPen(context, camera, this.size, density);
    drawScene(pen, scene, visibleArea(camera, this.size), camera.scale, {
      ...look,
      motion: origins && { origins, progress },
    });
    if (this.#animation) this.schedule();
    this.listener.onPainted();
  }
}
