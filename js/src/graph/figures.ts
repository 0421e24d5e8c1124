// What a series' total says. What cannot be counted is said, never taken for zero.

import { groupBy } from "./collections";
import { counted, shortBytes, shortCount, shorten, shortNumber, withCommas } from "./format";
import type { Model } from "./model";
import type { Total } from "./series";
import type { Unit, WireSeries } from "./wire";

function shortSeconds(seconds: number): string {
  const size = Math.abs(seconds);
  if (size >= 0.9995 || !size) return `${shortNumber(seconds)} s`;
  return size >= 0.9995e-3 ? `${shortNumber(seconds * 1e3)} ms` : `${shortNumber(seconds * 1e6)} µs`;
}

const FORMATS: Record<Unit, (value: number) => string> = {
  number: shortNumber,
  count: shortCount,
  bytes: shortBytes,
  seconds: shortSeconds,
  share: (share) => `${shortNumber(100 * share)} %`,
};

export function quantity(value: number, unit: Unit): string {
  return Number.isFinite(value) ? FORMATS[unit](value) : shortNumber(value);
}

/** The labels of a total with their counts, the most frequent first. */
export function tallies({ readings }: Total): { label: number; count: number }[] {
  const groups = groupBy(readings, (label) => label);
  return Array.from(groups, ([label, { length }]) => ({ label, count: length })).sort((a, b) => b.count - a.count);
}

function labelsText(labels: string[], total: Total, most: number): string {
  const all = tallies(total);
  const parts = all
    .slice(0, most)
    .map(({ label, count }) => (total.readings.length > 1 ? `${count} ` : "") + shorten(labels[label], 24));
  return [...parts, ...(all.length > most ? [counted(all.length - most, "other")] : [])].join(" · ");
}

/** How a number came of several. A count or a size is plainly a total. */
function reduction({ reduce, unit }: WireSeries, { readings }: Total): string {
  if (readings.length < 2 || (reduce === "sum" && unit !== "number")) return "";
  return reduce === "sum" ? "total " : `${reduce} `;
}

/** Like `NaN in 2 of 30`, where some of several readings are not finite. */
function nonFiniteText({ readings }: Total): string {
  const kinds = groupBy(
    readings.length > 1 ? readings.filter((reading) => !Number.isFinite(reading)) : [],
    shortNumber,
  );
  const counts = Array.from(kinds, ([kind, { length }]) => `${kind} in ${length}`);
  return counts.length ? `${counts.join(", ")} of ${readings.length}` : "";
}

/** For a box: `1.2M MACs`, `max 0.29`, `512 + ? MACs`. Empty if there is nothing to say. */
export function boxText(about: WireSeries, total: Total): string {
  if (about.labels) return labelsText(about.labels, total, 2);
  const known = total.value === null ? [] : [reduction(about, total) + quantity(total.value, about.unit)];
  const sum = [...known, ...(total.partial ? ["?"] : [])].join(" + ");
  return nonFiniteText(total) || (sum && `${sum} ${about.noun}`.trim());
}

/** For a row of the tooltip, or with every digit for one of the panel. */
export function rowText(about: WireSeries, total: Total, isExact: boolean): string {
  if (about.labels) return labelsText(about.labels, total, 8);
  const gap = total.partial ? `${counted(total.partial, "op")} not fully counted` : "";
  if (total.value === null) return gap;
  const { value } = total;
  const isWhole = (about.unit === "count" || about.unit === "bytes") && Number.isSafeInteger(value);
  const short = about.unit === "number" && isExact ? shortNumber(value, 6) : quantity(value, about.unit);
  const exact = isExact && isWhole && value >= 1e4 ? `(${withCommas(value)})` : "";
  const text = [nonFiniteText(total) || reduction(about, total) + short, exact, about.note].filter(Boolean).join(" ");
  return gap ? `${text}; ${gap}` : text;
}

export function sumParams({ page }: Model, nodes: Iterable<number>): number {
  const readings = page.series.find(({ key }) => key === "params")?.nodes ?? [];
  let sum = 0;
  for (const node of nodes) sum += Number(readings[node] ?? 0);
  return sum;
}
