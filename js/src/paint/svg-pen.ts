import type { Rect } from "../scene/scene";
import type { Font } from "../scene/text";
import { BASELINE, DASHES, type Ink, type Path, type Pen } from "./pen";

export function escapeMarkup(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export const rounded = (value: number) => Math.round(value * 100) / 100;

export class SvgPen implements Pen {
  opacity = 1;
  readonly elements: string[] = [];

  rect({ x, y, width, height }: Rect, radius: number, ink: Ink): void {
    const corners = radius ? ` rx="${rounded(Math.min(radius, height / 2))}"` : "";
    const place = `x="${rounded(x)}" y="${rounded(y)}" width="${rounded(width)}" height="${rounded(height)}"`;
    this.elements.push(`<rect ${place}${corners}${this.paint(ink)}/>`);
  }

  path(ink: Ink, trace: (path: Path) => void): void {
    const steps: string[] = [];
    const step =
      (letter: string) =>
      (...numbers: number[]) =>
        void steps.push(letter + numbers.map(rounded).join(" "));
    trace({ moveTo: step("M"), lineTo: step("L"), curveTo: step("Q") });
    // XML parsers refuse a huge attribute, so a long path is cut where a new line starts.
    for (let start = 0, end = 0; start < steps.length; start = end) {
      end = start + 2000;
      while (end < steps.length && steps[end][0] !== "M") end++;
      this.elements.push(`<path d="${steps.slice(start, end).join("")}"${this.paint(ink)}/>`);
    }
  }

  text(text: string, x: number, y: number, font: Font, color: string, align: string): void {
    const style = `font-size="${font.size}"${font.isBold ? ' font-weight="600"' : ""} text-anchor="${align}"`;
    const place = `x="${rounded(x)}" y="${rounded(y + BASELINE * font.size)}"`;
    this.elements.push(`<text ${place} ${style}${this.paint({ fill: color })}>${escapeMarkup(text)}</text>`);
  }

  private paint({ fill = "none", stroke, width = 1, isDashed }: Ink): string {
    return (
      ` fill="${fill}"` +
      (stroke ? ` stroke="${stroke}"` : "") +
      (stroke && width !== 1 ? ` stroke-width="${width}"` : "") +
      (isDashed ? ` stroke-dasharray="${DASHES.join(" ")}"` : "") +
      (this.opacity < 1 ? ` opacity="${rounded(this.opacity)}"` : "")
    );
  }
}
