// Which part of an element the window shows: a view is often taller than a laptop's notebook area.

import type { Rect } from "../scene/scene";

const STEPS = 20;

/** Gives a function that tells the part, in the element's own pixels, through frames and in scaled slides too. */
export function watchOnScreen(target: HTMLElement, onAppear: () => void, signal: AbortSignal): () => Rect | null {
  let part: Rect | null = null;
  const observer = new IntersectionObserver(
    (entries) => {
      const { intersectionRect: seen, boundingClientRect: whole } = entries[entries.length - 1];
      const zoom = whole.width / target.offsetWidth || 1;
      const [x, y] = [(seen.x - whole.x) / zoom, (seen.y - whole.y) / zoom];
      if (!part?.height) onAppear();
      part = { x, y, width: seen.width / zoom, height: seen.height / zoom };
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
    resizes.disconnect();
    observer.disconnect();
  });
  return () => part;
}
