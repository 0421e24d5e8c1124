// The camera's rule over random sequences of actions: what the reader was looking at stays in view.
// tests/widget/test_camera_rule.py runs it, with a file that holds a real model, a number of runs and a seed.

import assert from "node:assert";
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { range } from "../../src/graph/collections";
import { toScreen } from "../../src/scene/camera";
import type { Box, Rect } from "../../src/scene/scene";
import { Reader } from "./reader";

const WINDOWS = [
  { width: 1200, height: 660 },
  { width: 760, height: 500 },
  { width: 400, height: 640 },
];

/** How much of a box's width and height no panel and no edge hides, whichever is less. */
function shareSeen(reader: Reader, rect: Rect | undefined): number {
  if (!rect) return 0;
  const [seen, clear] = [toScreen(reader.camera, rect), reader.uncovered()];
  const share = (start: number, length: number, room: number) =>
    (Math.min(start + length, room) - Math.max(start, 0)) / Math.min(length, room);
  return Math.min(share(seen.x, seen.width, clear.width), share(seen.y, seen.height, clear.height));
}

const isWhole = (reader: Reader, rect: Rect | undefined) => shareSeen(reader, rect) > 0.97;
const holderOf = ({ shown: { scene } }: Reader, node: number): Box | undefined => scene.boxes[scene.boxOf[node]];

function nodesInSight(reader: Reader): number[] {
  return range(0, reader.shown.model.size).filter((node) => shareSeen(reader, holderOf(reader, node)) > 0);
}

/** One of the boxes that pass `test`, by its index. */
function pick(reader: Reader, choice: number, test: (box: Box) => unknown): number | undefined {
  const found = reader.shown.scene.boxes.flatMap((box, index) => (index && test(box) ? index : []));
  return found[choice % found.length];
}

/** A change that has no subject of its own. */
async function keepsThePlace(reader: Reader, change: () => void, mayDropNodes = false): Promise<void> {
  const { model, state } = reader.shown;
  const [only, ...others] = model.nodesOf(state.selected);
  const watched = !others.length && isWhole(reader, holderOf(reader, only)) ? only : undefined;
  const [seen, hadMoved] = [nodesInSight(reader), !reader.framing];
  change();
  await reader.rest();
  const now = new Set(nodesInSight(reader));
  if (watched !== undefined && holderOf(reader, watched)) assert(now.has(watched), "the selection left the view");
  if (hadMoved && seen.length && !mayDropNodes)
    assert(
      seen.some((node) => now.has(node)),
      "all that was in view has left it",
    );
  assert(now.size, "the canvas is blank");
}

/** Open or close a box, and find it in view: all of it, or as much as there is room for. */
async function showsTheBox(reader: Reader, act: () => void, find: (box: Box) => boolean): Promise<void> {
  act();
  await reader.rest();
  const boxes = reader.shown.scene.boxes.filter(find);
  if (boxes.length)
    assert(
      boxes.some((box) => shareSeen(reader, box) > (box.shape === "frame" ? 0.6 : 0.97)),
      "the box is out of view",
    );
  assert(nodesInSight(reader).length, "the canvas is blank");
}

const other = <Value>(present: Value, a: Value, b: Value) => (present === a ? b : a);

const ACTIONS: Record<string, (reader: Reader, choice: number) => unknown> = {
  pan: (reader, choice) => reader.panBy(((choice % 7) - 3) * 90, ((choice % 11) - 7) * 110),
  zoom: (reader, choice) => reader.zoomAt({ x: 200, y: 200 }, [0.4, 0.8, 1.6][choice % 3]),
  fit: (reader) => reader.framer.fit(),
  firstScreen: (reader) => reader.actions.reset(),
  deselect: (reader) => reader.update({ selected: [] }),
  colour: (it) => keepsThePlace(it, () => it.update({ color_by: other(it.state.color_by, "macs", "family") })),
  detail: (it) => keepsThePlace(it, () => it.update({ detail: other(it.state.detail, "full", "compact") })),
  direction: (it) =>
    keepsThePlace(it, () => it.update({ direction: other(it.state.direction, "left-right", "top-down") })),
  folding: (it) => keepsThePlace(it, () => it.update({ _folding: !it.state._folding })),
  openAll: (reader) => keepsThePlace(reader, () => reader.actions.expand("all")),
  closeAll: (reader) => keepsThePlace(reader, () => reader.actions.expand([])),

  resize(reader, choice) {
    const others = WINDOWS.filter(({ width }) => width !== reader.size.width);
    return keepsThePlace(reader, () => reader.resize(others[choice % others.length]));
  },

  async nearby(reader, choice) {
    const { model, state } = reader.shown;
    if (!state.selected.length && !state._near) return;
    const [subject, ...others] = model.nodesOf(state._near?.nodes ?? state.selected);
    const hadOwnBox = !others.length && holderOf(reader, subject)?.node === subject;
    const steps = state._near && choice % 2 ? null : 1 + (choice % 9);
    await keepsThePlace(reader, () => reader.actions.isolate(steps), true);
    if (hadOwnBox) assert.equal(holderOf(reader, subject)?.node, subject, "a group closed over the subject");
  },

  async click(reader, choice) {
    const index = pick(reader, choice, (box) => box.shape !== "frame" && isWhole(reader, box));
    if (!index) return;
    reader.actions.selectBox(index, "replace");
    await reader.rest();
    assert(shareSeen(reader, reader.shown.scene.boxes[index]) >= 0.49, "the panel hides the box");
  },

  async searchHit(reader, choice) {
    const node = (choice * 7919) % reader.shown.model.size;
    reader.actions.goTo(node);
    await reader.rest();
    if (holderOf(reader, node)) assert(isWhole(reader, holderOf(reader, node)), "the hit is out of view");
  },

  async toggle(reader, choice) {
    const index = pick(reader, choice, (box) => box.key && !box.callout && shareSeen(reader, box) > 0);
    if (!index) return;
    const { key } = reader.shown.scene.boxes[index];
    await showsTheBox(
      reader,
      () => reader.actions.toggle(index),
      (box) => box.key === key,
    );
  },

  async closeFromInside(reader) {
    const { scene } = reader.shown;
    const frame = scene.boxes[scene.boxes[reader.session.cursor()]?.parent];
    if (frame?.key)
      await showsTheBox(
        reader,
        () => reader.actions.leave(),
        (box) => box.key === frame.key,
      );
  },

  async beside(reader, choice) {
    const index = pick(reader, choice, (box) => box.shape === "group" && isWhole(reader, box));
    if (!index) return;
    const { key } = reader.shown.scene.boxes[index];
    await showsTheBox(
      reader,
      () => reader.actions.toggleBeside(index),
      (box) => box.key === key && box.callout !== null,
    );
  },

  async chip(reader, choice) {
    const index = pick(reader, choice, (box) => box.chip && !box.key && isWhole(reader, box));
    if (!index) return;
    const { node } = reader.shown.scene.boxes[index];
    await showsTheBox(
      reader,
      () => reader.actions.toggleChip(index),
      (box) => box.node === node,
    );
  },

  async callAndReturn(reader, choice) {
    const index = pick(reader, choice, (box) => box.callee !== null && !box.key);
    if (!index) return;
    const { node } = reader.shown.scene.boxes[index];
    const depth = reader.actions.trail().length - 1;
    reader.actions.activate(index);
    await reader.rest();
    if (choice % 3)
      await showsTheBox(
        reader,
        () => reader.actions.returnTo(depth),
        (box) => box.node === node,
      );
  },
};

async function main(file: string, runs: string, seed: string): Promise<void> {
  const { document, state } = JSON.parse(readFileSync(file, "utf8"));
  const bytes = Uint8Array.from(Buffer.from(document, "base64"));
  const action = fc.tuple(fc.constantFrom(...Object.keys(ACTIONS), "toggle", "searchHit", "click"), fc.nat(1000));
  const sequences = fc.array(action, { maxLength: 16, size: "max" });
  const property = fc.asyncProperty(fc.constantFrom(...WINDOWS), sequences, async (window, actions) => {
    const reader = new Reader(bytes, state, window);
    await reader.rest();
    for (const [name, choice] of actions) {
      await ACTIONS[name](reader, choice);
      await reader.rest();
    }
  });
  await fc.assert(property, { numRuns: Number(runs), seed: Number(seed) });
}

const [file, runs, seed] = process.argv.slice(2);
main(file, runs, seed);
