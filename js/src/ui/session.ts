// From the host's state to what is shown. It knows no part of the screen, and tells one listener.
// The classes of this folder have `#` members, as the bundler can shorten those names.

import type { Folding } from "../graph/folding";
import type { Model } from "../graph/model";
import { type Found, search } from "../graph/query";
import { opening, pageIndex, type State } from "../graph/state";
import type { WirePage } from "../graph/wire";
import { emphasisOf, withCut } from "../paint/emphasis";
import { MOST_WRAPPED_BOXES, roomOf } from "../scene/drafter";
import { counterpart } from "../scene/queries";
import type { Box, Scene, Size } from "../scene/scene";
import type { Host } from "./host";
import { themeOf } from "./host-theme";
import { type Loaded, likelyRoom, load, noteRoom } from "./loaded";
import type { Intent, Shown } from "./shown";

export interface SessionListener {
  measureRoom(): Size | undefined;
  /** A new scene is being laid out. */
  onLoading(): void;
  onShown(now: Shown, before: Shown | null, intent: Intent | null): void;
  onFailure(error: unknown): void;
}

const MOST_REVEALED_HITS = 12;

const isSameSize = (a: Size, b?: Size) => a.width === b?.width && a.height === b.height;

export class Session {
  shown: Shown | null = null;
  /** The selection for which the user closed the details. Choosing a box by hand opens them again. */
  dismissed: string[] | null = null;

  #loaded: Loaded | null = null;
  #pending: { intent: Intent | null; show: string[] } = { intent: null, show: [] };
  #work: "idle" | "running" | "stale" = "idle";
  #found: (Found & { model: Model; query: string }) | null = null;
  #cursorBox: Box | null = null;
  #focusSerial = 0;
  #cut = -1;
  /** It follows the view's size only when the camera starts again, so that nothing moves under the user's hand. */
  #room: Size | undefined;

  constructor(
    readonly host: Host,
    private readonly listener: SessionListener,
    private readonly signal: AbortSignal,
  ) {
    host.subscribe(() => this.refresh(), signal);
    signal.addEventListener("abort", () => this.#unload());
  }

  get isIdle(): boolean {
    return this.#work === "idle";
  }

  /** Change the state, and say what the next scene must show and where its camera goes. */
  change(changes: Partial<State>, intent: Intent | null, show: string[] = []): void {
    this.#pending = { intent, show };
    this.host.update(changes);
    this.refresh();
  }

  /** Bring the screen up to date. Changes that come while a layout runs are gathered into one more round. */
  async refresh(): Promise<void> {
    const wasIdle = this.isIdle;
    this.#work = "stale";
    if (!wasIdle) return;
    try {
      // Several traits may change in one message.
      await Promise.resolve();
      while (this.#work === "stale" && !this.signal.aborted) {
        this.#work = "running";
        await this.#catchUp();
      }
    } catch (error) {
      this.#unload();
      this.listener.onFailure(error);
    }
    this.#work = "idle";
  }

  /** Arrange the figure for the view's present size. */
  rearrange(): void {
    const [room, scene] = [this.listener.measureRoom(), this.shown?.scene];
    const dependsOnRoom = scene && (scene.panels.length > 0 || scene.boxes.length <= MOST_WRAPPED_BOXES);
    if (dependsOnRoom && room && !isSameSize(room, this.#room) && !this.#pending.intent)
      this.change({}, { restart: true, keepsSelection: true });
  }

  hitsOf(model: Model, query: string): Found {
    if (this.#found?.model !== model || this.#found.query !== query)
      this.#found = { model, query, ...search(model, query) };
    return this.#found;
  }

  /** The box that the keyboard is on: the last one chosen by hand if still selected, else the first selected. */
  cursor(): number {
    if (!this.shown) return -1;
    const { scene, emphasis } = this.shown;
    const chosen = this.#cursorBox ? counterpart(scene, this.#cursorBox) : -1;
    const candidates = [...emphasis.selected, ...emphasis.holding];
    const isSelected = candidates.some((index) => chosen >= index && chosen < scene.boxes[index].end);
    return isSelected ? chosen : (candidates[0] ?? -1);
  }

  setCursor(box: Box): void {
    this.#cursorBox = box;
    this.dismissed = null;
    this.refresh();
  }

  showCut(node: number): void {
    this.#cut = node;
    this.refresh();
  }

  async #catchUp(): Promise<void> {
    const isNew = this.#loaded?.document !== this.host.document();
    const loaded = this.#load();
    const state = await this.#withHitsRevealed(loaded);
    let { intent, show } = this.#pending;
    this.#pending = { intent: null, show: [] };
    if (state._focus && state._focus.serial !== this.#focusSerial) {
      this.#focusSerial = state._focus.serial;
      intent = { centre: state._focus.nodes, isExact: true, scale: state._focus.scale };
    }
    const startsAgain = !this.shown || isNew || (intent && "restart" in intent);
    if (startsAgain) this.#room = this.listener.measureRoom() ?? this.#room;
    if (show.length || !loaded.has(state, this.#room) || !this.shown) this.listener.onLoading();
    const drawn = loaded.scene(state, this.#room ?? (this.shown ? undefined : likelyRoom(state)), show);
    // This thread decodes the model while the worker lays it out.
    if (isNew) loaded.prepare(state);
    let scene = await drawn;
    // A host may put the view on the page only after it has been made.
    if (!this.#room && !this.shown) {
      this.#room = this.listener.measureRoom();
      scene = await loaded.scene(state, this.#room, show);
    }
    if (!this.shown && this.#room) noteRoom(state, this.#room);
    if (show.length) loaded.standsFor(this.#adopt(scene, state), this.#room);
    if (startsAgain && this.#room && !isSameSize(this.#room, roomOf({ state, show })))
      this.host.update({ _room: this.#room });
    const pages = await loaded.pages;
    if (this.signal.aborted) return;
    const before = this.shown;
    this.shown = this.#assemble(pages, loaded.folding(pages, scene.page), scene, this.host.state());
    this.listener.onShown(this.shown, before, intent);
  }

  /** The present state, with the hits of a narrow search out of their chips for as long as it lasts. */
  async #withHitsRevealed(loaded: Loaded): Promise<State> {
    const pages = this.host.state().query ? await loaded.pages : null;
    const state = this.host.state();
    if (!pages) return state;
    const folding = loaded.folding(pages, pageIndex(pages, state.step));
    const { hits } = this.hitsOf(folding.model, state.query);
    const hidden = hits.length > MOST_REVEALED_HITS ? [] : hits.filter((node) => folding.isHideable(node));
    return { ...state, _revealed: [...new Set([...state._revealed, ...hidden.map((node) => folding.model.id(node))])] };
  }

  #load(): Loaded {
    const document = this.host.document();
    if (this.#loaded?.document !== document) {
      this.#loaded?.stop();
      this.#loaded = load(document);
    }
    return this.#loaded;
  }

  #unload(): void {
    this.#loaded?.stop();
    this.#loaded = this.shown = this.#found = null;
  }

  /** To show a hidden node, the scene opened groups and chips. They stay open. */
  #adopt(scene: Scene, state: State): State {
    const changes = { ...opening(state, scene, scene), _revealed: scene.revealed };
    this.host.update(changes);
    return { ...state, ...changes };
  }

  #assemble(pages: WirePage[], folding: Folding, scene: Scene, state: State): Shown {
    const { model } = folding;
    if (this.shown?.model !== model) [this.#cursorBox, this.#cut] = [null, -1];
    if (this.#cut >= 0 && !state.selected.includes(model.id(this.#cut))) this.#cut = -1;
    const { hits, queryError } = this.hitsOf(model, state.query);
    const plain = emphasisOf(scene, folding, state, hits);
    const emphasis = this.#cut >= 0 ? withCut(plain, scene, folding, this.#cut) : plain;
    return { pages, model, folding, scene, state, theme: themeOf(state), emphasis, hits, queryError, cut: this.#cut };
  }
}
