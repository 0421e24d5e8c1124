// Text is measured from a table, so that a worker, a page and Python all give the same picture.
// Each width is the larger of Inter's and Arial's, and the other fonts of the stack are narrower.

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
  28, 32, 50, 63, 64, 98, 69, 31, 36, 36, 52, 66, 31, 46, 31, 36, 63, 56, 61, 64, 65, 61, 62, 57, 62, 62, 32, 32, 66, 66, 66, 59,
  102, 70, 69, 73, 72, 67, 61, 78, 74, 28, 57, 69, 59, 90, 75, 78, 67, 78, 72, 67, 65, 74, 70, 99, 69, 69, 63, 36, 36, 36, 56, 56,
  50, 56, 62, 57, 62, 58, 37, 61, 59, 27, 27, 55, 27, 88, 59, 60, 61, 61, 38, 53, 36, 59, 56, 82, 55, 57, 55, 44, 35, 44, 66,
];
const OTHER_WIDTHS: Record<string, number> = { "×": 66, "·": 31, "–": 56, "›": 40, "−": 66 };
const BOLD_WIDENING = 1.04;

function widthOfOther(character: string): number {
  const code = character.codePointAt(0) as number;
  if (code >= 0x1f000 || (code >= 0x2600 && code < 0x2800)) return 130;
  return (
    OTHER_WIDTHS[character] ?? (code >= 0x900 || character !== character.toLowerCase() ? 100 : code < 0x250 ? 68 : 76)
  );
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
