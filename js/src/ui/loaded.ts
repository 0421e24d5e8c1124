// One document on its way to the screen: its pages on this thread, and its scenes from the worker.

import { getOrCreate } from "../graph/collections";
import { Folding } from "../graph/folding";
import { Model } from "../graph/model";
import { pageIndex, type State } from "../graph/state";
import { inflatePages, type WirePage } from "../graph/wire";
import { sceneKey } from "../scene/drafter";
import type { Scene, Size } from "../scene/scene";
import { Drafting } from "./drafting";

/** A view that has not come by then may never be displayed. */
const EARLY_MILLISECONDS = 2000;

const early = new WeakMap<Uint8Array, Loaded>();

// Jupyter evaluates the bundle anew for each widget.
const page = globalThis as { [key: symbol]: { height: number; room: Size } | undefined };
const LATEST_ROOM = Symbol.for("opscope.room");

/** The views of one notebook are mostly of one size, so a view that cannot be measured yet starts with the last. */
export function likelyRoom({ height }: State): Size | undefined {
  return page[LATEST_ROOM]?.height === height ? page[LATEST_ROOM]?.room : undefined;
}

export function noteRoom({ height }: State, room: Size): void {
  page[LATEST_ROOM] = { height, room };
}

/** Start on a document whose view is still to come. */
export function loadEarly(document: Uint8Array, state: State): void {
  const loaded = new Loaded(document);
  early.set(document, loaded);
  // A failure comes again where the view awaits the scene.
  loaded.scene(state, likelyRoom(state)).catch(() => {});
  setTimeout(() => early.delete(document) && loaded.stop(), EARLY_MILLISECONDS);
}

export function load(document: Uint8Array): Loaded {
  const loaded = early.get(document) ?? new Loaded(document);
  early.delete(document);
  return loaded;
}

export class Loaded {
  readonly pages: Promise<WirePage[]>;
  readonly #drafting: Drafting;
  readonly #foldings = new Map<number, Folding>();
  #key = "";
  #scene!: Promise<Scene>;

  constructor(readonly document: Uint8Array) {
    this.pages = inflatePages(document);
    // A failure is reported where the pages are awaited, which may be after the worker's own failure.
    this.pages.catch(() => {});
    this.#drafting = new Drafting(document, this.pages);
  }

  has(state: State, room?: Size): boolean {
    return this.#key === sceneKey(state, room);
  }

  scene(state: State, room?: Size, show: string[] = []): Promise<Scene> {
    if (show.length || !this.has(state, room)) {
      this.#scene = Promise.resolve(this.#scene).then(() => this.#drafting.draw({ state, show, room }));
      this.standsFor(state, room);
    }
    return this.#scene;
  }

  /** The latest scene is the one that `state` gives. */
  standsFor(state: State, room?: Size): void {
    this.#key = sceneKey(state, room);
  }

  folding(pages: WirePage[], page: number): Folding {
    return getOrCreate(this.#foldings, page, () => new Folding(new Model(pages[page])));
  }

  prepare({ step }: State): void {
    // A failure comes again where the folding is needed.
    this.pages.then((pages) => this.folding(pages, pageIndex(pages, step))).catch(() => {});
  }

  stop(): void {
    this.#drafting.stop();
  }
}
