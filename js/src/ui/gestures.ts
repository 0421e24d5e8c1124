// Drag, pinch and wheel. The notebook keeps the plain wheel and one-finger scrolling until the graph is clicked.

import type { Point } from "../scene/scene";
import type { Surface } from "./surface";

export interface Pointing {
  hover(point: Point | null): void;
  click(point: Point, event: MouseEvent): void;
  doubleClick(): void;
}

const DRAG_THRESHOLD = 4;
const PIXELS_PER_LINE = 16;

export function attachGestures(
  surface: Surface,
  pointing: Pointing,
  ownsPage: () => boolean,
  signal: AbortSignal,
): void {
  const { canvas } = surface;
  const pointers = new Map<number, Point>();
  let travelled = 0;
  let isEngaged = false;
  const engage = (engaged: boolean) => {
    isEngaged = engaged;
    canvas.style.touchAction = engaged || ownsPage() ? "none" : "pan-y";
  };
  const on = <Name extends keyof HTMLElementEventMap>(
    name: Name,
    listener: (event: HTMLElementEventMap[Name]) => void,
  ) => canvas.addEventListener(name, listener, { signal, passive: false });
  engage(false);

  on("pointerdown", (event) => {
    if (event.button > 1) return;
    if (!pointers.size) travelled = 0;
    pointers.set(event.pointerId, surface.pointOf(event));
    canvas.setPointerCapture(event.pointerId);
  });
  on("mousedown", (event) => {
    event.preventDefault();
    surface.focus();
  });
  on("pointermove", (event) => {
    const point = surface.pointOf(event);
    const last = pointers.get(event.pointerId);
    if (!last) return pointing.hover(point);
    travelled += Math.hypot(point.x - last.x, point.y - last.y);
    pointers.set(event.pointerId, point);
    if (travelled < DRAG_THRESHOLD) return;
    pointing.hover(null);
    const other = [...pointers.values()].find((each) => each !== point);
    surface.panBy((point.x - last.x) / pointers.size, (point.y - last.y) / pointers.size);
    if (!other) return;
    const distanceFrom = ({ x, y }: Point) => Math.max(1, Math.hypot(x - other.x, y - other.y));
    surface.zoomAt(
      { x: (point.x + other.x) / 2, y: (point.y + other.y) / 2 },
      distanceFrom(point) / distanceFrom(last),
    );
  });
  on("pointerup", (event) => {
    pointers.delete(event.pointerId);
    engage(true);
  });
  on("pointercancel", (event) => pointers.delete(event.pointerId));
  on("pointerleave", (event) => {
    pointing.hover(null);
    if (event.pointerType === "mouse") engage(false);
  });
  on("blur", () => engage(false));
  on("click", (event) => travelled < DRAG_THRESHOLD && pointing.click(surface.pointOf(event), event));
  attachDoubleClick(surface, pointing, signal);
  on("wheel", (event) => {
    const isModified = event.ctrlKey || event.metaKey;
    if (!isModified && !isEngaged && !ownsPage()) return;
    // VS Code scrolls on any wheel event that reaches it, prevented or not.
    event.preventDefault();
    event.stopPropagation();
    pointing.hover(null);
    const unit = event.deltaMode ? PIXELS_PER_LINE : 1;
    const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
    if (!isModified && event.shiftKey) return surface.panBy(0, -(dy || dx));
    if (!isModified && Math.abs(dx) > Math.abs(dy)) return surface.panBy(-dx, 0);
    // A pinch on a trackpad arrives as many small steps with Ctrl held.
    const rate = event.ctrlKey && Math.abs(dy) < 40 ? 0.01 : 0.002;
    surface.zoomAt(surface.pointOf(event), Math.exp(-dy * rate));
  });
}

/** A double-click that starts on the canvas is the canvas's, even if a panel has come under the pointer since. */
function attachDoubleClick(surface: Surface, pointing: Pointing, signal: AbortSignal): void {
  const { canvas, stage } = surface;
  let startedOnCanvas = false;
  const claim = (event: MouseEvent) => {
    if (event.type === "mousedown" && event.detail < 2) startedOnCanvas = event.target === canvas;
    if (!startedOnCanvas || event.detail < 2 || (event.target === canvas && event.type !== "dblclick")) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.type === "dblclick") pointing.doubleClick();
  };
  for (const name of ["mousedown", "click", "dblclick"] as const)
    stage.addEventListener(name, claim, { capture: true, signal });
}
