// Numbers, shapes and names as a reader sees them.

import type { Model } from "./model";
import type { ValueType, WireSpan } from "./wire";

const COUNT_SUFFIXES = ["K", "M", "B", "T"];
const BYTE_SUFFIXES = [" KB", " MB", " GB", " TB"];

/** Every digit below 10,000, and then three. Its twin is in ir/text.py, and one test holds both. */
function scaled(value: number, plain: string, suffixes: string[]): string {
  if (value < 0) return `−${scaled(-value, plain, suffixes)}`;
  if (Math.round(value) < 10_000) return `${value < 100 ? +value.toPrecision(3) : Math.round(value)}${plain}`;
  const [digits, exponent] = value.toExponential(2).split("e").map(Number);
  const suffix = suffixes[Math.floor(exponent / 3) - 1];
  return suffix ? `${Number(`${digits}e${exponent % 3}`)}${suffix}` : `${digits}e${exponent}${plain}`;
}

export const shortCount = (count: number) => scaled(count, "", COUNT_SUFFIXES);
export const shortBytes = (bytes: number) => scaled(bytes, " B", BYTE_SUFFIXES);

export function shortNumber(value: number, digits = 3): string {
  const size = Math.abs(value);
  if (value < 0) return `−${shortNumber(size, digits)}`;
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "NaN" : "∞";
  if (size >= 1e5 && digits === 3) return shortCount(size);
  if (size && (size < 1e-3 || size >= 1e15)) return size.toExponential(digits - 1).replace(/\.?0*e/, "e");
  return String(size >= 10 ** digits ? Math.round(size) : +size.toPrecision(digits));
}

/** Enough digits to tell the ends of a range apart, as in `0.9997 … 1.0004`. */
export function digitsFor(low: number, high: number): number {
  const closeness = Math.max(Math.abs(low), Math.abs(high)) / (high - low);
  return high > low ? Math.min(15, 3 + Math.max(0, Math.floor(Math.log10(closeness)))) : 7;
}

export const withCommas = (count: number) => String(count).replace(/\B(?=(\d{3})+$)/g, ",");

export function counted(count: number, noun: string): string {
  return `${withCommas(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** A number in a list or a shape is kept or left out whole: the halves of two would read as a third. */
function withoutMiddle(text: string, limit: number): string {
  const kept = Math.floor(limit / 2) - 1;
  const [end, start] = [limit - kept - 1, text.length - kept];
  const endsInNumber = /^[-+.e]*\d/.test(text.slice(end, end + 4));
  const head = text.slice(0, end).replace(/(?<=[ [(×])[-+.e\d]+$/, (part) => (endsInNumber ? "" : part));
  const startsInNumber = /[-+.e\d]/.test(text[start - 1]);
  const tail = text.slice(start).replace(/^[-+.e]*\d[-+.e\d]*(?=[,\])×]|$)/, (part) => (startsInNumber ? "" : part));
  // The text may have been cut before, and then its end is not the list's.
  return tail.endsWith("…") && /\d, /.test(text) ? `${head}…` : `${head}…${tail}`;
}

/** One line of at most `limit` characters, with nothing that XML forbids or that reorders the text around it. */
export function shorten(text: string, limit: number): string {
  if (text.length <= limit && /^[ -~×·]*$/.test(text)) return text;
  const kept = text.length > limit ? withoutMiddle(text, limit) : text;
  return kept.replace(/\s/g, " ").replace(/[\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069\ufffe\uffff]/gu, "\ufffd");
}

/** The usual short names of the usual long dimensions. `find` in Python does the same. */
export function abbreviate(shape: string): string {
  return shape.replaceAll("batch_size", "batch").replace(/sequence(_length)?/g, "seq");
}

/** A value's shape, or its type where it is no tensor. Empty if unknown. */
export function shapeText(model: Model, value: number): string {
  const type = model.type(value);
  if (!shapeTexts.has(type)) shapeTexts.set(type, shortShape(type));
  return shapeTexts.get(type) as string;
}

const shapeTexts = new WeakMap<ValueType, string>();

function shortShape({ shape, label, dtype, text }: ValueType): string {
  if (shape === null) return dtype ? "" : shorten(text, 28);
  const dims = (label ?? abbreviate(shape)).split("×");
  return shape ? shorten(dims.map((dim) => shorten(dim, 20)).join("×"), 44) : "scalar";
}

/** Like `float32 1×3×224×224`. */
export function typeText(model: Model, value: number): string {
  const { shape, dtype, text } = model.type(value);
  return shape === null ? text || "?" : `${dtype} ${shape || "scalar"}`.trim();
}

export function nodeTitle(model: Model, node: number): string {
  const { title, op, kind } = model.form(node);
  return title || model.name(node) || op || kind;
}

/** Like `model.py:12`. Where a package was installed says nothing about the model, so that is never shown. */
export function spanPlace([name, line]: WireSpan, withFolders = false): string {
  const place = name.replace(line && !withFolders ? /^.*[\\/]/ : /^.*\b(site|dist)-packages[\\/]/, "");
  return line ? `${place}:${line}` : place;
}

/** Like `3 Gather, 2 Shape`, the most frequent first. */
export function tally(model: Model, nodes: number[], most: number): string {
  const counts = new Map<string, number>();
  for (const node of nodes) counts.set(nodeTitle(model, node), (counts.get(nodeTitle(model, node)) ?? 0) + 1);
  const entries = [...counts].sort((a, b) => b[1] - a[1]).map(([title, count]) => `${count} ${shorten(title, 30)}`);
  return entries.slice(0, most).join(", ") + (entries.length > most ? ", …" : "");
}
