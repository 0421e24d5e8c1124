// The room that a view has for its figure, and the height that it takes.

import { clamp } from "../graph/collections";
import type { State } from "../graph/state";
import { LEGIBLE_SCALE } from "../scene/camera";
import type { Size } from "../scene/scene";
import type { Host } from "./host";
import type { Shown } from "./shown";

/** Narrower than this, a view is read by scrolling, so a figure may be some screens long. */
const PHONE_WIDTH = 560;
const PHONE_SCREENS = 2.5;
/** Sizes are rounded to this, so that dragging an edge does not lay out at every pixel. */
const GRAIN = 20;
/** The toolbar's menus need this much, and the details more. */
const LEAST_HEIGHT = 240;
const LEAST_HEIGHT_WITH_DETAILS = 420;
const MARGIN = 24;

export class Room {
  constructor(
    private readonly host: Host,
    private readonly root: HTMLElement,
    private readonly stage: HTMLElement,
    private readonly legend: HTMLElement,
  ) {}

  /** Nothing while the view is not on the page. */
  measure(): Size | undefined {
    const { clientWidth: width, clientHeight } = this.stage;
    if (!width || !clientHeight) return undefined;
    const isFilling = this.host.ownsPage || this.root.matches(":fullscreen");
    // A slide limits the height.
    const tallest = Math.min(
      this.host.state().height,
      Number.parseFloat(getComputedStyle(this.root).maxHeight) || Infinity,
    );
    // The legend's row counts as room, so that a change of colour leaves the same groups open.
    const height = (isFilling ? clientHeight : tallest - this.#bars()) + this.legend.offsetHeight;
    const rounded = (length: number) => GRAIN * Math.max(1, Math.round(length / GRAIN));
    return { width: rounded(width), height: rounded(height * (width < PHONE_WIDTH ? PHONE_SCREENS : 1)) };
  }

  /** Until someone chooses a height, the view is as tall as its figure, up to `height`. */
  fit(state: State, shown: Shown | null): void {
    if (this.host.ownsPage) return;
    let { height } = state;
    if (shown && state._fits_height) {
      const { scene } = shown;
      const hasPanel = state.selected.length > 0 || state._tour.length > 0 || state._tour_step >= 0;
      const scale = clamp(this.stage.clientWidth / scene.width, LEGIBLE_SCALE, 1);
      const least = hasPanel ? LEAST_HEIGHT_WITH_DETAILS : LEAST_HEIGHT;
      height = Math.min(height, clamp(Math.ceil(scene.height * scale + 2 * MARGIN + this.#bars()), least, height));
    }
    this.root.style.height = `${height}px`;
  }

  #bars(): number {
    return this.root.offsetHeight - this.stage.clientHeight || 40;
  }
}
