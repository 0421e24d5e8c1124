// What the colours mean, in a row of its own under the drawing, where it covers no box.

import { INFINITE, mix, NOT_A_NUMBER } from "../scene/colors";
import type { Part } from "./context";
import { element, fill, withAttributes } from "./dom";
import type { Shown } from "./shown";

function patch(className: string, background: string, borderColor = "transparent"): HTMLElement {
  const made = element("i", className);
  Object.assign(made.style, { background, borderColor });
  return made;
}

export class LegendRow implements Part {
  readonly root = withAttributes(element("div", "legend"), { hidden: "" });
  #subject = "";

  update({ scene: { legend }, theme }: Shown): void {
    const subject = JSON.stringify([legend, theme.isDark]);
    if (subject === this.#subject) return;
    this.#subject = subject;
    this.root.hidden = !legend;
    if (!legend) return fill(this.root, []);
    const { title, ramp, swatches } = legend;
    const gradient = ramp && `linear-gradient(to right, ${theme.isDark ? ramp.inDark : ramp.colors})`;
    fill(this.root, [
      element("b", "", title),
      ramp && element("span", "", ramp.low, patch("ramp", gradient as string), ramp.high),
      ...swatches.map(([label, color]) => {
        const isSolid = color === NOT_A_NUMBER || color === INFINITE;
        return element(
          "span",
          "",
          color && patch("", isSolid ? color : mix(theme.background, color, 0.3), color),
          label,
        );
      }),
    ]);
  }
}
