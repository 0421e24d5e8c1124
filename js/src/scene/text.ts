// Text is measured from a table, so that a worker, a page and Python all give the same picture.
// The table is Inter's, and the other fonts of the stack are narrower.

export interface Font {
  size: number;
  isBold: boolean;
}

export const FONT_FAMILY = "Inter, 'Helvetica Neue', 'Segoe UI', Roboto, Arial, 'Liberation Sans', sans-serif";
export const TITLE: Font = { size: 13, isBold: true };
export const HEADING: Font = { size: 12, isBold: true };
export const BODY: Font = { size: 12, isBold: false };
export const SMALL: Font = { size: 11, isBold: false };
export const TINY: Font = { size: 10, isBold: false };
export const LINE_HEIGHT = 14;

// Hundredths of an em, for the characters from space to tilde.
// biome-ignore format: a table
const ASCII_WIDTHS = [
  28, 28, 40, 63, 64, 81, 64, 22, 36, 36, 50, 66, 28, 46, 28, 36, 62, 46, 61, 64, 64, 61, 62, 57, 62, 62, 28, 28, 66, 66, 66, 51,
  94, 68, 65, 73, 72, 60, 59, 74, 74, 26, 54, 65, 56, 89, 75, 76, 63, 76, 64, 64, 64, 74, 68, 95, 64, 66, 62, 36, 36, 36, 47, 45,
  50, 56, 62, 56, 62, 58, 36, 61, 59, 24, 24, 54, 24, 87, 59, 60, 61, 61, 37, 52, 36, 58, 56, 81, 54, 56, 54, 36, 33, 36, 66,
];
const OTHER_WIDTHS: Record<string, number> = { "×": 66, "·": 28, "–": 50, "…": 82, "›": 36, "−": 66 };
const BOLD_WIDENING = 1.04;

function widthOfOther(character: string): number {
  const code = character.codePointAt(0) as number;
  if (code >= 0x1f000 || (code >= 0x2600 && code < 0x2800)) return 130;
  return OTHER_WIDTHS[character] ?? (code >= 0x900 ? 100 : code < 0x250 ? 68 : 76);
}

export function measure(text: string, font: Font): number {
  let width = 0;
  for (const character of text) width += ASCII_WIDTHS[character.charCodeAt(0) - 32] ?? widthOfOther(character);
  return Math.ceil((width / 100) * font.size * (font.isBold ? BOLD_WIDENING : 1));
}

/** Lines no wider than `width`, broken at spaces where there are any. */
export function wrap(text: string, font: Font, width: number): string[] {
  const lines: string[] = [];
  for (const paragraph of text.split("\n")) {
    let line = "";
    for (const character of paragraph) {
      if (measure(line + character, font) > width) {
        const space = line.lastIndexOf(" ");
        lines.push(space > 0 ? line.slice(0, space) : line);
        line = space > 0 ? line.slice(space + 1) : "";
      }
      if (line || character !== " ") line += character;
    }
    lines.push(line);
  }
  return lines;
}
