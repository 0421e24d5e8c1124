// The font inside an SVG file, so that it looks the same on a machine that lacks it.

import { FONT_FAMILY } from "../scene/text";
import fonts from "./fonts.json";

/**
 * Editors, which ignore such fonts, go by the attribute on the root. Python adds `opscope-rare` where it is needed
 * (export/fonts.py). The rule names our class, as an SVG that is pasted into a page styles all of that page.
 */
export function withFont(svg: string): string {
  const faces = Object.entries(fonts.inter).map(
    ([weight, url]) => `@font-face{font-family:opscope;font-weight:${weight};font-display:swap;src:url(${url})}`,
  );
  faces.push(`@font-face{font-family:opscope-brackets;src:url(${fonts.brackets})}`);
  const rule = `.opscope-figure{font-family:opscope,opscope-brackets,opscope-rare,${FONT_FAMILY};text-rendering:geometricPrecision}`;
  return svg.replace("</title>", `</title>\n<style>${rule}${faces.join("")}</style>`);
}
