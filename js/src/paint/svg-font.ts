// The font inside an SVG file, so that it looks the same on a machine that lacks it.

import { FONT_FAMILY } from "../scene/text";
import inter from "./inter.json";

/**
 * Editors, which ignore such fonts, go by the attribute on the root. Python adds `opscope-rare` where it is needed
 * (export/fonts.py). The rule names our class, as an SVG that is pasted into a page styles all of that page.
 */
export function withFont(svg: string): string {
  const faces = Object.entries(inter).map(
    ([weight, url]) => `@font-face{font-family:opscope;font-weight:${weight};font-display:swap;src:url(${url})}`,
  );
  const rule = `.opscope-figure{font-family:opscope,opscope-rare,${FONT_FAMILY};text-rendering:geometricPrecision}`;
  return svg.replace("</title>", `</title>\n<style>${rule}${faces.join("")}</style>`);
}
