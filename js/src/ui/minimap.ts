// The whole scene in a corner, while the viewport shows only a part. A very tall scene is squeezed to fit.

import { clamp } from "../graph/collections";
import { colorsOf } from "../paint/boxes";
import type { Look } from "../paint/draw";
import { centring, visibleArea } from "../scene/camera";
import { solidsIn } from "../scene/clearing";
import { visitBoxes } from "../scene/queries";
import type { Rect, Scene, Size } from "../scene/scene";
import { element } from "./dom";
import type { Surface } from "./surface";

const LARGEST = { width: 150, height: 150 };
const SHORTEST_SIDE = 44;
const INSET = 12;
const REST_MILLISECONDS = 150;

interface Painted {
  scene: Scene;
  theme: Look["theme"];
  hits: Look["emphasis"]["hits"];
  size: Size;
}

export class Minimap {
  readonly #canvas = element("canvas", "");
  readonly #window = element("div", "minimap-window");
  readonly root = element("div", "minimap", this.#canvas, this.#window);
  #painted: Painted | null = null;
  #restTimer = 0;

  constructor(private readonly surface: Surface) {
    this.root.hidden = true;
    this.root.setAttribute("aria-hidden", "true");
    const steer = (event: PointerEvent) => {
      if (!event.buttons || !this.#painted) return;
      this.root.setPointerCapture(event.pointerId);
      const { left, top, width, height } = this.#canvas.getBoundingClientRect();
      const { scene } = this.#painted;
      const point = {
        x: clamp((event.clientX - left) / width, 0, 1) * scene.width,
        y: clamp((event.clientY - top) / height, 0, 1) * scene.height,
      };
      surface.moveTo(centring(point, surface.size, surface.camera.scale));
    };
    this.root.addEventListener("pointerdown", steer);
    this.root.addEventListener("pointermove", steer);
  }

  update(scene: Scene, { theme, emphasis: { hits } }: Look): void {
    const seen = visibleArea(this.surface.camera, this.surface.size);
    const seesAll =
      seen.x <= 1 && seen.y <= 1 && seen.x + seen.width >= scene.width - 1 && seen.y + seen.height >= scene.height - 1;
    this.root.hidden = seesAll;
    clearTimeout(this.#restTimer);
    if (seesAll) return;
    this.#restTimer = setTimeout(() => this.#stepAside(scene), REST_MILLISECONDS);
    const painted = this.#painted;
    if (
      painted?.scene !== scene ||
      painted.theme !== theme ||
      (painted.hits !== hits && painted.hits.size + hits.size > 0)
    ) {
      const scale = Math.min(LARGEST.width / scene.width, LARGEST.height / scene.height);
      const side = (length: number) => Math.round(Math.max(SHORTEST_SIDE, length * scale));
      this.#painted = { scene, theme, hits, size: { width: side(scene.width), height: side(scene.height) } };
      this.#paint(this.#painted);
    }
    const percent = (at: number, length: number) => `${clamp((100 * at) / length, 0, 100)}%`;
    const [right, bottom] = [scene.width - seen.x - seen.width, scene.height - seen.y - seen.height];
    this.#window.style.inset = [
      percent(seen.y, scene.height),
      percent(right, scene.width),
      percent(bottom, scene.height),
      percent(seen.x, scene.width),
    ].join(" ");
  }

  /** Once the camera rests: to a corner where it covers no box, and with none such, nearly out of sight. */
  #stepAside(scene: Scene): void {
    const { root, surface } = this;
    if (root.matches(":hover")) return;
    const { offsetLeft: x, offsetTop: y, offsetWidth: width, offsetHeight: height } = root;
    const top = Math.min(y, surface.onScreen().y + INSET);
    const corners = [
      { x, y },
      { x: INSET, y },
      { x, y: top },
      { x: INSET, y: top },
    ];
    const free = corners.find((corner) => !solidsIn(scene, surface.camera, { ...corner, width, height }).length);
    root.style.translate = free ? `${free.x - x}px ${free.y - y}px` : "";
    root.classList.toggle("opscope-minimap-faint", !free);
  }

  #paint({ scene, theme, hits, size }: Painted): void {
    const [width, height] = [size.width * devicePixelRatio, size.height * devicePixelRatio];
    Object.assign(this.#canvas, { width, height });
    Object.assign(this.#canvas.style, { width: `${size.width}px`, height: `${size.height}px` });
    const context = this.#canvas.getContext("2d");
    if (!context) return;
    const [across, down] = [width / scene.width, height / scene.height];
    let last = "";
    const dab = (box: Rect, color: string, least: number) => {
      const pixels = [
        box.x * across,
        box.y * down,
        Math.max(least, box.width * across),
        Math.max(least, box.height * down),
      ].map(Math.round);
      if (last === String(pixels)) return;
      last = String(pixels);
      context.fillStyle = color;
      context.fillRect(pixels[0], pixels[1], pixels[2], pixels[3]);
    };
    visitBoxes(scene, scene.boxes[0], (box, index) => {
      const isFrame = box.shape === "frame";
      if (index)
        dab(box, box.status ? theme.status[box.status] : isFrame ? `${theme.line}28` : colorsOf(box, theme).stroke, 1);
      return !index || box.height * down > 4;
    });
    last = "";
    for (const index of hits.keys()) dab(scene.boxes[index], theme.hit, 3);
  }
}
