// One view. State flows one way: the host's state gives a scene, and both give what each part shows.
// The classes of this folder have `#` members, as the bundler can shorten those names.

import type { Folding } from "../graph/folding";
import type { Model } from "../graph/model";
import { type Found, search } from "../graph/query";
import { expanding, type State } from "../graph/state";
import type { WirePage } from "../graph/wire";
import { type Emphasis, emphasisOf, withCut } from "../paint/emphasis";
import { DARK, LIGHT, type Theme } from "../paint/theme";
import { counterpart, type Hit } from "../scene/queries";
import type { Box, Scene } from "../scene/scene";
import { Actions } from "./actions";
import { Bars } from "./bars";
import { Details } from "./details";
import { element, withAttributes } from "./dom";
import { Framer, type Intent } from "./framer";
import { attachGestures } from "./gestures";
import type { Host } from "./host";
import { isHostDark, watchHostTheme } from "./host-theme";
import { attachKeys } from "./keyboard";
import { Loaded } from "./loaded";
import { Minimap } from "./minimap";
import { pointingAt } from "./pointing";
import { resizer } from "./resizer";
import style from "./style.css";
import { Surface } from "./surface";
import { Toolbar } from "./toolbar";
import { Tooltip } from "./tooltip";
import { Tour } from "./tour";

/** All that is on the screen, as of one moment. */
export interface Shown {
  pages: WirePage[];
  model: Model;
  folding: Folding;
  scene: Scene;
  state: State;
  theme: Theme;
  emphasis: Emphasis;
  hits: number[];
  queryError: string;
  /** The node after which "Split here" cuts, or -1. */
  cut: number;
}

const MESSAGE_MILLISECONDS = 6000;

export class Viewer {
  readonly root = document.createElement("div");
  readonly surface: Surface;
  readonly actions = new Actions(this);
  readonly framer = new Framer(this);
  readonly tooltip = new Tooltip();
  readonly details = new Details(this);
  readonly tour = new Tour(this);
  readonly bars = new Bars(this);
  readonly toolbar: Toolbar;
  shown: Shown | null = null;

  readonly #minimap: Minimap;
  readonly #notice = withAttributes(element("div", "notice"), { role: "alert", hidden: "" });
  readonly #empty = withAttributes(element("div", "notice", "This graph has no nodes."), { hidden: "" });
  readonly #live = withAttributes(element("div", "live"), { "aria-live": "polite" });
  #loaded: Loaded | null;
  #pending: { intent: Intent | null; show: string[] } = { intent: null, show: [] };
  #work: "idle" | "running" | "stale" = "idle";
  #found: (Found & { model: Model; query: string }) | null = null;
  #hover: Hit | null = null;
  #cursorBox: Box | null = null;
  #focusSerial = 0;
  #cut = -1;

  constructor(
    readonly host: Host,
    private readonly signal: AbortSignal,
    headStart: Loaded | null = null,
  ) {
    const { root } = this;
    this.#loaded = headStart;
    this.surface = new Surface(() => this.#onPainted(), signal);
    this.#minimap = new Minimap(this.surface);
    this.toolbar = new Toolbar(this);
    root.className = host.ownsPage ? "opscope opscope-page" : "opscope";
    root.dataset.state = "loading";
    const { stage } = this.surface;
    stage.append(
      this.bars.legend,
      this.details.root,
      this.#minimap.root,
      this.tour.root,
      this.bars.help,
      this.tooltip.root,
      element("div", "progress", "Laying out…"),
      this.#empty,
      this.#notice,
    );
    root.append(element("style", "", style), this.toolbar.root, this.bars.strip, stage, this.#live);
    if (!host.ownsPage) root.append(resizer(root, host));

    attachGestures(
      this.surface,
      pointingAt(this),
      () => (host.ownsPage && window === window.top) || root.matches(":fullscreen"),
      signal,
    );
    attachKeys(this, signal);
    host.subscribe(() => this.refresh(), signal);
    watchHostTheme(() => this.refresh(), signal);
    signal.addEventListener("abort", () => {
      this.#loaded?.stop();
      this.#loaded = this.shown = this.#found = null;
      root.remove();
    });
    this.#dress(host.state());
    this.refresh();
  }

  /** Change the state, and say what the next scene must show and where its camera goes. */
  change(changes: Partial<State>, intent: Intent | null, show: string[] = []): void {
    this.#pending = { intent, show };
    this.host.update(changes);
    this.refresh();
  }

  /** Bring the screen up to date. Changes that come while a layout runs are gathered into one more round. */
  async refresh(): Promise<void> {
    const wasIdle = this.#work === "idle";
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
      this.root.dataset.state = "error";
      this.#notice.hidden = false;
      this.#notice.textContent = `opscope could not draw this model. ${error}`;
      this.#loaded?.stop();
      this.#loaded = this.shown = null;
    }
    this.#work = "idle";
  }

  hitsOf(model: Model, query: string): Found {
    if (this.#found?.model !== model || this.#found.query !== query)
      this.#found = { model, query, ...search(model, query) };
    return this.#found;
  }

  hoverOver(hit: Hit | null): void {
    const { shown } = this;
    if (!shown || JSON.stringify(hit) === JSON.stringify(this.#hover)) return;
    this.#hover = hit;
    this.tooltip.describe(shown.scene, shown.folding, shown.state._overlay, hit);
    this.#repaint(shown);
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
    this.surface.framing = this.details.dismissed = null;
    this.refresh();
  }

  showCut(node: number): void {
    this.#cut = node;
    this.refresh();
  }

  /** Tell a screen reader. */
  announce(text: string): void {
    this.#live.textContent = text;
  }

  /** Show a message for a few seconds. */
  say(text: string): void {
    Object.assign(this.#notice, { textContent: text, hidden: false });
    setTimeout(() => {
      if (this.#notice.textContent === text) this.#notice.hidden = true;
    }, MESSAGE_MILLISECONDS);
  }

  async #catchUp(): Promise<void> {
    const loaded = this.#load();
    const state = this.host.state();
    let { intent, show } = this.#pending;
    this.#pending = { intent: null, show: [] };
    if (state._focus && state._focus.serial !== this.#focusSerial) {
      this.#focusSerial = state._focus.serial;
      intent = { centre: state._focus.nodes, isExact: true };
    }
    if (show.length || !loaded.has(state) || !this.shown) this.root.dataset.state = "loading";
    const scene = await loaded.scene(state, show);
    if (show.length) loaded.standsFor(this.#adopt(scene, state));
    const pages = await loaded.pages;
    if (this.signal.aborted) return;
    const folding = loaded.folding(pages, scene.page);
    this.#display(pages, folding, scene, this.host.state(), intent);
  }

  #load(): Loaded {
    const document = this.host.document();
    if (this.#loaded?.document !== document) {
      this.#loaded?.stop();
      this.#notice.hidden = true;
      this.#loaded = new Loaded(document);
    }
    return this.#loaded;
  }

  /** To show a hidden node, the scene opened groups and chips. They stay open. */
  #adopt(scene: Scene, state: State): State {
    const changes = { ...expanding(state, scene, scene.expanded), _revealed: scene.revealed };
    this.host.update(changes);
    return { ...state, ...changes };
  }

  #display(pages: WirePage[], folding: Folding, scene: Scene, state: State, intent: Intent | null): void {
    const { model } = folding;
    const before = this.shown;
    if (before?.model !== model) [this.#cursorBox, this.#cut] = [null, -1];
    if (this.#cut >= 0 && !state.selected.includes(model.id(this.#cut))) this.#cut = -1;
    if (before?.scene !== scene) this.hoverOver(null);
    const { hits, queryError } = this.hitsOf(model, state.query);
    const plain = emphasisOf(scene, folding, state, hits);
    const emphasis = this.#cut >= 0 ? withCut(plain, scene, folding, this.#cut) : plain;
    const shown = {
      pages,
      model,
      folding,
      scene,
      state,
      theme: this.#dress(state),
      emphasis,
      hits,
      queryError,
      cut: this.#cut,
    };
    this.shown = shown;
    this.#empty.hidden = scene.boxes.length > 1;
    const hadDetails = !this.details.root.hidden;
    for (const part of [this.toolbar, this.bars, this.details, this.tour]) part.update(shown);
    this.#repaint(shown);
    this.framer.reframe(shown, before, intent);
    if (!hadDetails && !this.details.root.hidden && !intent) this.framer.uncoverSelection();
  }

  #dress(state: State): Theme {
    const theme = state.theme === "dark" || (state.theme === "auto" && isHostDark()) ? DARK : LIGHT;
    const { background, ink, muted, border, card, accent, status } = theme;
    const colors = { background, ink, muted, border, card, accent, wash: `${ink}12`, danger: status.removed };
    for (const [name, color] of Object.entries(colors)) this.root.style.setProperty(`--opscope-${name}`, color);
    this.root.style.colorScheme = this.root.dataset.theme = theme.isDark ? "dark" : "light";
    if (!this.host.ownsPage) this.root.style.height = `${state.height}px`;
    return theme;
  }

  #repaint({ scene, theme, emphasis }: Shown): void {
    this.surface.show(scene, { theme, emphasis, hover: this.#hover });
  }

  #onPainted(): void {
    if (!this.shown) return;
    this.#minimap.update(this.shown.scene, this.shown);
    if (this.#work !== "idle") return;
    Object.assign(this.root.dataset, { state: "ready", boxes: this.shown.scene.boxes.length - 1 });
  }
}
