// One view: puts the parts together. State flows one way: the host's state gives a scene, and both give what each
// part shows.

import type { Theme } from "../paint/theme";
import type { Size } from "../scene/scene";
import { Actions } from "./actions";
import { Bars } from "./bars";
import type { Context, Part } from "./context";
import { Details } from "./details";
import { element, withAttributes } from "./dom";
import { Editor } from "./editor";
import { Framer } from "./framer";
import { attachGestures } from "./gestures";
import { Help } from "./help";
import type { Host } from "./host";
import { themeOf, watchHostTheme } from "./host-theme";
import { attachKeys } from "./keyboard";
import { LegendRow } from "./legend";
import { Minimap } from "./minimap";
import { Notices } from "./notices";
import { Pointer } from "./pointing";
import { resizer } from "./resizer";
import { Room } from "./room";
import { Session, type SessionListener } from "./session";
import type { Intent, Shown } from "./shown";
import style from "./style.css";
import { Surface, type SurfaceListener } from "./surface";
import { Toolbar } from "./toolbar";
import { Tour } from "./tour";

export class Viewer implements SessionListener, SurfaceListener {
  readonly root = document.createElement("div");
  readonly surface: Surface;

  readonly #session: Session;
  readonly #notices = new Notices();
  readonly #empty = withAttributes(element("div", "notice", "This graph has no nodes."), { hidden: "" });
  readonly #framer: Framer;
  readonly #minimap: Minimap;
  readonly #room: Room;
  readonly #parts: Part[];

  constructor(host: Host, signal: AbortSignal) {
    const { root } = this;
    const notices = this.#notices;
    const surface = new Surface(this, signal);
    const legend = new LegendRow();
    this.#room = new Room(host, root, surface.stage, legend.root);
    const session = new Session(host, this, signal);
    const context: Context = { session, surface, notices, actions: new Actions(session, surface, notices) };
    const details = new Details(context);
    const tour = new Tour(context);
    const bars = new Bars(context);
    const pointer = new Pointer(context);
    const help = new Help(surface);
    const minimap = new Minimap(surface);
    const framer = new Framer(session, surface);
    surface.covers.push(details.root, tour.root);
    const editor = new Editor(context);
    const toolbar = new Toolbar(context, { framer, tour, help, editor });
    [this.surface, this.#session, this.#framer] = [surface, session, framer];
    this.#minimap = minimap;
    this.#parts = [toolbar, bars, legend, details, tour, pointer, editor];

    root.className = host.ownsPage ? "opscope opscope-page" : "opscope";
    root.dataset.state = "loading";
    surface.stage.append(
      details.root,
      minimap.root,
      tour.root,
      help.root,
      pointer.tooltip.root,
      ...editor.parts,
      element("div", "progress", "Laying out…"),
      this.#empty,
      notices.banner,
    );
    root.append(element("style", "", style), toolbar.root, bars.strip, surface.stage, legend.root, notices.live);
    if (!host.ownsPage) root.append(resizer(root, host));

    const ownsWheel = () => (host.ownsPage && window === window.top) || root.matches(":fullscreen");
    attachGestures(surface, pointer, ownsWheel, signal);
    attachKeys(root, { ...context, framer, tour, help, toolbar, editor }, signal);
    watchHostTheme(() => session.refresh(), signal);
    signal.addEventListener("abort", () => root.remove());
    this.#dress(themeOf(host.state()));
    this.#room.fit(host.state(), null);
    session.refresh();
  }

  measureRoom(): Size | undefined {
    return this.#room.measure();
  }

  onLoading(): void {
    if (this.root.dataset.state === "error") this.#notices.post("");
    this.root.dataset.state = "loading";
  }

  onShown(now: Shown, before: Shown | null, intent: Intent | null): void {
    this.#dress(now.theme);
    this.#empty.hidden = now.scene.boxes.length > 1;
    for (const part of this.#parts) part.update(now);
    this.#room.fit(now.state, now);
    this.#framer.reframe(now, before, intent);
  }

  onFailure(error: unknown): void {
    this.root.dataset.state = "error";
    this.#notices.post(`opscope could not draw this model. ${error}`);
  }

  #dress(theme: Theme): void {
    const { background, ink, muted, border, card, accent, status } = theme;
    const colors = { background, ink, muted, border, card, accent, wash: `${ink}12`, danger: status.removed };
    for (const [name, color] of Object.entries(colors)) this.root.style.setProperty(`--opscope-${name}`, color);
    this.root.style.colorScheme = this.root.dataset.theme = theme.isDark ? "dark" : "light";
  }

  onResized(): void {
    this.#framer.onResized();
    if (this.#framer.isAtOverview) this.#session.rearrange();
  }

  onPainted(): void {
    const { shown, isIdle } = this.#session;
    if (!shown) return;
    this.#minimap.update(shown.scene, shown);
    if (isIdle) Object.assign(this.root.dataset, { state: "ready", boxes: shown.scene.boxes.length - 1 });
  }
}
