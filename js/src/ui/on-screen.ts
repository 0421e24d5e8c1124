// Which part of an element the window shows: a view is often taller than a laptop's notebook area.

import { clamp } from "../graph/collections";
import type { Rect } from "../scene/scene";

const STEPS = 20;
const REST_MILLISECONDS = 100;
/** With less in sight, panels would be too cramped to read. */
const LEAST_FOR_PANELS = 300;

/** Gives a function that tells the part, in the element's own pixels, through frames and in scaled slides too. */
export function watchOnScreen(target: HTMLElement, onChange: () => void, signal: AbortSignal): () => Rect | null {
  let part: Rect | null = null;
  let restTimer = 0;
  const observer = new IntersectionObserver(
    (entries) => {
      const { intersectionRect: seen, boundingClientRect: whole } = entries[entries.length - 1];
      const zoom = whole.width / target.offsetWidth || 1;
      const [x, y] = [(seen.x - whole.x) / zoom, (seen.y - whole.y) / zoom];
      if (!part?.height) onChange();
      const now = { x, y, width: seen.width / zoom, height: seen.height / zoom };
      part = now;
      // Panels that followed at once would tremble, as this lags behind the scrolling.
      clearTimeout(restTimer);
      restTimer = setTimeout(() => tellStyles(target, now) && onChange(), REST_MILLISECONDS);
    },
    { threshold: Array.from({ length: STEPS + 1 }, (_, step) => step / STEPS) },
  );
  // An observer only speaks when the share in view passes a threshold, and when it starts.
  const ask = () => {
    observer.unobserve(target);
    observer.observe(target);
  };
  // This asks at the start too.
  const resizes = new ResizeObserver(ask);
  resizes.observe(target);
  for (const name of ["scroll", "resize"])
    window.addEventListener(name, () => part?.height && ask(), { capture: true, passive: true, signal });
  // In a frame, the page around it scrolls unheard.
  for (const name of ["pointerover", "pointerdown", "keydown", "focusin"])
    target.addEventListener(name, ask, { signal });
  signal.addEventListener("abort", () => {
    clearTimeout(restTimer);
    resizes.disconnect();
    observer.disconnect();
  });
  return () => part;
}

/** Says whether that has changed anything. */
function tellStyles({ style, offsetHeight }: HTMLElement, part: Rect): boolean {
  const hidden = offsetHeight - part.height;
  const share = part.height && hidden >= 1 ? clamp((offsetHeight - LEAST_FOR_PANELS) / hidden, 0, 1) : 0;
  const before = style.cssText;
  for (const [side, length] of Object.entries({ above: part.y, below: hidden - part.y }))
    style.setProperty(`--opscope-${side}`, `${Math.round(share * length)}px`);
  return style.cssText !== before;
}
