// The grip on the lower edge.

import { element, withAttributes } from "./dom";
import type { Host } from "./host";

const LEAST_HEIGHT = 160;
const KEY_STEP = 40;

export function resizer(root: HTMLElement, host: Host): HTMLElement {
  const grip = withAttributes(element("div", "resizer"), { role: "separator", "aria-label": "Height", tabindex: 0 });
  const commit = (height: number) =>
    host.update({ height: Math.max(LEAST_HEIGHT, Math.round(height)), _fits_height: false });
  grip.addEventListener("pointerdown", (event) => {
    event.preventDefault();
    grip.setPointerCapture(event.pointerId);
  });
  grip.addEventListener("pointermove", (event) => {
    if (!grip.hasPointerCapture(event.pointerId)) return;
    root.style.height = `${Math.max(LEAST_HEIGHT, event.clientY - root.getBoundingClientRect().top + 3)}px`;
  });
  grip.addEventListener("lostpointercapture", () => commit(root.offsetHeight));
  grip.addEventListener("keydown", (event) => {
    const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    commit(root.offsetHeight + direction * KEY_STEP);
  });
  return grip;
}
