// A view with no DOM: the real session, actions and framer, over a canvas and a details panel that are only sizes.

import type { State } from "../../src/graph/state";
import type { Rect, Size } from "../../src/scene/scene";
import { Actions } from "../../src/ui/actions";
import { Framer } from "../../src/ui/framer";
import type { Host } from "../../src/ui/host";
import { Lens } from "../../src/ui/lens";
import { Session, type SessionListener } from "../../src/ui/session";
import type { Intent, Shown } from "../../src/ui/shown";

const timers: (() => void)[] = [];
const wait = globalThis.setImmediate;
// With no workers here, the session lays out on this thread.
Object.assign(globalThis, {
  opscopeBundle() {},
  setTimeout: (action: () => void) => timers.push(action),
  clearTimeout() {},
});

export class Reader extends Lens implements SessionListener {
  readonly session: Session;
  readonly actions: Actions;
  readonly framer: Framer;
  private hasDetails = false;
  private failure: unknown = null;

  constructor(
    document: Uint8Array,
    public state: State,
    private window: Size,
  ) {
    super();
    const host = {
      document: () => document,
      state: () => this.state,
      update: (changes: Partial<State>) => this.update(changes),
      subscribe() {},
    };
    this.session = new Session(host as unknown as Host, this, new AbortController().signal);
    this.actions = new Actions(this.session, this, { announce() {} });
    this.framer = new Framer(this.session, this);
    this.measure();
    this.session.refresh();
  }

  get shown(): Shown {
    return this.session.shown as Shown;
  }

  update(changes: Partial<State>): void {
    this.state = { ...this.state, ...changes };
    this.session.refresh();
  }

  resize(size: Size): void {
    this.window = size;
    this.framer.onResized();
    if (this.framer.isAtOverview) this.session.rearrange();
  }

  async rest(): Promise<void> {
    while (!this.session.isIdle) await new Promise((resolve) => wait(resolve));
    if (this.failure) throw this.failure;
    for (const action of timers.splice(0)) action();
  }

  onShown(now: Shown, before: Shown | null, intent: Intent | null): void {
    const { selected } = now.state;
    this.hasDetails = selected.length > 0 && String(this.session.dismissed) !== String(selected);
    this.scene = now.scene;
    this.framer.reframe(now, before, intent);
  }

  /** As in style.css. */
  uncovered(): Size {
    const { width, height } = this.size;
    if (!this.hasDetails) return this.size;
    return width < 700 ? { width, height: 0.6 * height } : { width: width - 300, height };
  }

  measure(): void {
    this.size = this.window;
  }

  onScreen(): Rect {
    return { x: 0, y: 0, ...this.size };
  }

  measureRoom(): Size {
    return this.window;
  }

  onFailure(error: unknown): void {
    this.failure = error;
  }

  onLoading(): void {}
  schedule(): void {}
  animate(): void {}
}
