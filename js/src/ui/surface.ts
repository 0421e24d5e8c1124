// The canvas: its size, its camera, and the frames that are painted on it.

import { clamp } from "../graph/collections";
import { CanvasPen } from "../paint/canvas-pen";
import { drawScene, type Look } from "../paint/draw";
import { type Camera, fittingScale, LARGEST_SCALE, pinning, toScene, visibleArea } from "../scene/camera";
import type { Point, Rect, Scene, Size } from "../scene/scene";
import { element, withAttributes } from "./dom";

const ANIMATION_MILLISECONDS = 200;
/** This much of the drawing always stays in sight. */
const KEPT_IN_SIGHT = 60;

interface Animation {
  start: number;
  origins?: Map<number, Rect>;
  from?: Camera;
}

export class Surface {
  readonly canvas = withAttributes(element("canvas", "canvas"), {
    tabindex: 0,
    role: "application",
    "aria-label": "Graph. Arrow keys follow the edges; question mark lists the keys.",
  });
  /** Holds the canvas and all that lies over it. */
  readonly stage = element("div", "stage", this.canvas);
  size: Size = { width: 0, height: 0 };
  camera: Camera = { x: 0, y: 0, scale: 1 };
  /** While set, it places the camera anew at each resize. Any move by hand ends that. */
  framing: ((viewport: Size) => Camera) | null = null;
  #content: { scene: Scene; look: Look } | null = null;
  #animation: Animation | null = null;
  #frame = 0;

  constructor(
    private readonly onPainted: () => void,
    signal: AbortSignal,
  ) {
    const resizes = new ResizeObserver(() => this.#measure());
    // A canvas that was off the screen may have lost its pixels.
    const appearances = new IntersectionObserver(() => this.schedule());
    resizes.observe(this.stage);
    appearances.observe(this.canvas);
    this.canvas.addEventListener("contextrestored", () => this.schedule(), { signal });
    // Browser zoom changes the pixel density, and not always the canvas's size.
    window.addEventListener("resize", () => this.schedule(), { signal });
    signal.addEventListener("abort", () => {
      resizes.disconnect();
      appearances.disconnect();
      cancelAnimationFrame(this.#frame);
      this.#content = null;
      this.canvas.width = this.canvas.height = 0;
    });
  }

  show(scene: Scene, look: Look): void {
    if (scene !== this.#content?.scene) this.#animation = null;
    this.#content = { scene, look };
    this.schedule();
  }

  frameWith(framing: (viewport: Size) => Camera): void {
    this.framing = framing;
    if (this.size.width) this.camera = framing(this.size);
    this.schedule();
  }

  moveTo(camera: Camera, glides = false): void {
    if (glides) this.animate({ from: this.camera });
    else if (this.#animation?.from) this.#animation = null;
    this.framing = null;
    this.camera = this.#bounded(camera);
    this.schedule();
  }

  panBy(dx: number, dy: number): void {
    const { x, y, scale } = this.camera;
    this.moveTo({ x: x - dx / scale, y: y - dy / scale, scale });
  }

  zoomAt(screen: Point, factor: number): void {
    if (!this.#content) return;
    const smallest = Math.min(0.2, fittingScale(this.#content.scene, this.size) * 0.8);
    const scale = clamp(this.camera.scale * factor, smallest, LARGEST_SCALE);
    this.moveTo(pinning(toScene(this.camera, screen), screen, scale));
  }

  animate(what: Omit<Animation, "start">): void {
    if (!matchMedia("(prefers-reduced-motion: reduce)").matches)
      this.#animation = { ...what, start: performance.now() };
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
    if (this.#content) this.#frame ||= requestAnimationFrame(() => this.#paint());
  }

  #bounded(camera: Camera): Camera {
    if (!this.#content) return camera;
    const { scene } = this.#content;
    const seen = visibleArea(camera, this.size);
    const kept = (length: number) => Math.min(length, KEPT_IN_SIGHT / camera.scale);
    return {
      x: clamp(camera.x, kept(scene.width) - seen.width, scene.width - kept(scene.width)),
      y: clamp(camera.y, kept(scene.height) - seen.height, scene.height - kept(scene.height)),
      scale: camera.scale,
    };
  }

  #measure(): void {
    const { clientWidth: width, clientHeight: height } = this.stage;
    if (!width || !height) return;
    const x = this.camera.x - (width - this.size.width) / 2 / this.camera.scale;
    this.size = { width, height };
    this.camera = this.framing?.(this.size) ?? { ...this.camera, x };
    this.#paint();
  }

  #paint(): void {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    const context = this.canvas.getContext("2d", { alpha: false });
    if (!this.#content || !this.size.width || !context) return;
    const { scene, look } = this.#content;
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
    this.onPainted();
  }
}
