// Fits what there is to say of a box into its short second line.

import { shorten } from "../graph/format";

export const LONGEST_LINE = 30;
/** What is fused into a box is never left out, even if that makes the line this long. */
const LONGEST_WITH_SUM = 34;
const SHORTEST_NAME = 10;

/** One line, or none: the first part, and each of the others that still fits. */
export function lineOf(parts: string[]): string[] {
  const [first, ...rest] = parts.flatMap((part) => part.split(" · ")).filter(Boolean);
  if (!first) return [];
  const added = (line: string, part: string) =>
    line.length + part.length + 3 <= LONGEST_LINE ? `${line} · ${part}` : line;
  if (rest[0]?.startsWith("+ ")) {
    const isLong = first.length + rest[0].length >= LONGEST_LINE;
    const sum = cutShort(isLong ? rest[0].replace("BatchNorm", "BN") : rest[0]);
    const room = LONGEST_WITH_SUM - sum.length - 1;
    const start = room < Math.min(SHORTEST_NAME, first.length) ? sum : `${shorten(first, room)} ${sum}`;
    return [rest.slice(1).reduce(added, start)];
  }
  return [rest.reduce(added, cutShort(first))];
}

/** A sum loses its last terms, and a name its middle. */
export function cutShort(text: string, limit = LONGEST_LINE): string {
  const end = text.length > limit ? text.lastIndexOf(" + ", limit - 4) : -1;
  return shorten(end > 0 ? `${text.slice(0, end)} + …` : text, limit);
}

/** A module that is only called what its box says needs no name. A bare index would read as a figure. */
export function unlessSaid(name: string, title: string): string {
  const letters = (text: string) => text.toLowerCase().replaceAll("_", "").replaceAll(" ", "");
  const isSaid = name.length > 3 ? letters(title).includes(letters(name)) : letters(title) === letters(name);
  return isSaid ? "" : /^\d+$/.test(name) ? `[${name}]` : name;
}

/** `past` for `past.0.key` and `past.23.value`. */
export function commonStart(first: string, last: string): string {
  const differs = first.split("").findIndex((character, at) => character !== last[at]);
  const start = first.slice(0, Math.max(0, differs));
  return start.slice(0, Math.max(0, start.lastIndexOf("."), start.lastIndexOf("/")));
}
