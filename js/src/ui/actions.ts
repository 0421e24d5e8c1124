// What the user can do, by pointer, key or menu. Each action is a change of the shared state.

import { groupBy, range } from "../graph/collections";
import { type Expansion, expanding, opening, type TourStep } from "../graph/state";
import { steppableAt, stepped, toggled, toggledBeside } from "../scene/openings";
import { nodesOfBox } from "../scene/queries";
import type { Point, Scene } from "../scene/scene";
import type { Lens } from "./lens";
import type { Notices } from "./notices";
import type { Session } from "./session";
import type { Shown } from "./shown";
import { spoken } from "./spoken";
import { type Crumb, Trail } from "./trail";

export class Actions {
  readonly #trail = new Trail();

  constructor(
    private readonly session: Session,
    private readonly lens: Lens,
    private readonly notices: Pick<Notices, "announce">,
  ) {}

  /** Actions can be asked for before anything is shown, and then do nothing. */
  #when(action: (shown: Shown) => void): void {
    if (this.session.shown) action({ ...this.session.shown, state: this.session.host.state() });
  }

  selectBox(index: number, mode: "replace" | "add" | "toggle"): void {
    this.#when((shown) => {
      const { scene, model, state } = shown;
      const ids = new Set(nodesOfBox(scene, index).map((node) => model.id(node)));
      const others = mode === "replace" ? [] : state.selected.filter((id) => !ids.has(id));
      const wasSelected = state.selected.length - others.length === ids.size;
      this.lens.framing = null;
      this.session.setCursor(scene.boxes[index]);
      const selected = mode === "toggle" && wasSelected ? others : [...others, ...ids];
      // A page that is saved now opens at the selection, not at what Python last centred.
      this.session.host.update({ selected, _focus: null });
      this.notices.announce(spoken(shown, index));
    });
  }

  selectSameSource(node: number): void {
    this.#when(({ model }) => {
      const place = (other: number) => String(model.span(other)?.slice(0, 2));
      const selected = range(0, model.size).filter((other) => place(other) === place(node));
      this.session.host.update({ selected: selected.map((other) => model.id(other)) });
    });
  }

  /** Select a node and centre it, wherever it is and whatever hides it. */
  goTo(node: number): void {
    this.#when(({ model, scene, state }) => {
      const ids = [model.id(node)];
      const isOutOfReach = state._near && scene.boxOf[node] < 0;
      const changes = { selected: ids, function: model.functionOf(node).name, ...(isOutOfReach && { _near: null }) };
      this.session.change({ ...changes, _focus: null }, { centre: ids }, ids);
    });
  }

  /** Open a closed group in place or close an open one. `at` is where the pointer is. */
  toggle(index: number, at?: Point): void {
    this.#when(({ scene, state }) => {
      const { callout } = scene.boxes[index];
      const intent = callout ? { keep: scene.boxes[callout.anchor] } : { keep: scene.boxes[index], at };
      this.session.change(opening(state, scene, toggled(scene, index)), intent);
    });
  }

  /** Open a group in a callout, or close its callout. */
  toggleBeside(index: number): void {
    this.#when(({ scene, state }) => {
      const box = index > 0 ? scene.boxes[index] : null;
      if (!box?.key || box.shape === "terminal") return;
      const paths = toggledBeside(scene, index);
      const intent = box.callout ? { keep: scene.boxes[box.callout.anchor] } : { keep: box, callout: box.key };
      this.session.change(opening(state, scene, paths), intent);
    });
  }

  /** Move the callout at a box on to the previous or next block of its kind. */
  stepCallout(index: number, way: "previous" | "next"): void {
    this.#when(({ scene, state }) => {
      const panel = steppableAt(scene, index);
      if (panel === undefined) return;
      const box = scene.boxes[panel];
      const key = box.callout?.[way][box.key] as string;
      this.session.change(opening(state, scene, stepped(scene, panel, way)), { keep: box, callout: key });
      this.notices.announce(key);
    });
  }

  toggleChip(index: number): void {
    this.#when(({ scene, model, folding, state }) => {
      const box = scene.boxes[index];
      const id = model.id(box.node);
      const isOpen = state._revealed.includes(id);
      const _revealed = isOpen ? state._revealed.filter((other) => other !== id) : [...state._revealed, id];
      const show = isOpen ? [] : [box.node, ...folding.foldedBehind([box.node])].map((node) => model.id(node));
      this.session.change({ _revealed, ...opening(state, scene, scene) }, { keep: box, nodes: show }, show);
    });
  }

  /** Draw what is hidden beside these nodes. Each then has a chip that hides it again. */
  revealAround(nodes: number[]): void {
    this.#when(({ scene, model, state }) => {
      const ids = nodes.map((node) => model.id(node));
      const _revealed = [...new Set([...state._revealed, ...ids])];
      const keep = scene.boxes[scene.boxOf[nodes[0]]];
      this.session.change({ _revealed, ...opening(state, scene, scene) }, { keep, nodes: ids }, ids);
    });
  }

  /** What a double-click or Enter does to a box. */
  activate(index: number, at?: Point): void {
    this.#when(({ scene }) => {
      const box = index > 0 ? scene.boxes[index] : null;
      if (box?.key) this.toggle(index, at);
      else if (box?.callee != null) this.enterCall(box.node);
      else if (box?.chip) this.toggleChip(index);
    });
  }

  /** Close the group around the cursor, or go back to the calling function. */
  leave(): void {
    this.#when(({ scene }) => {
      const index = this.session.cursor();
      const frame = index <= 0 ? 0 : scene.boxes[index].shape === "frame" ? index : scene.boxes[index].parent;
      const depth = this.trail().length - 2;
      if (frame > 0) this.toggle(frame);
      else if (depth >= 0) this.returnTo(depth);
    });
  }

  expand(expansion: Expansion): void {
    this.#when(({ state, scene }) => this.session.change(expanding(state, scene, expansion), { stay: true }));
  }

  reset(): void {
    this.session.change(
      { _expanded: {}, _callouts: {}, _revealed: [], _near: null, _trace: null },
      { restart: true, keepsSelection: false },
    );
  }

  /** Jump to a function. */
  enter(name: string): void {
    this.session.host.update({ function: name, selected: [], _near: null, _trace: null });
  }

  /** Follow a call, which may be one of the present function. */
  enterCall(call: number): void {
    this.#when(({ model }) => {
      const name = model.form(call).callee as string;
      this.#trail.follow([...this.trail(), { name, call }]);
      const changes = { function: name, selected: [], _near: null, _trace: null, _focus: null };
      this.session.change(changes, { restart: true, keepsSelection: false });
    });
  }

  /** Go back along the trail, to the call that was made at `depth`. */
  returnTo(depth: number): void {
    this.#when(({ model }) => {
      const crumbs = this.trail();
      const { call } = crumbs[depth + 1];
      const selected = call === null ? [] : [model.id(call)];
      this.#trail.follow(crumbs.slice(0, depth + 1));
      this.session.dismissed = selected;
      const changes = { function: crumbs[depth].name, selected, _near: null, _trace: null, _focus: null };
      this.session.change(changes, { restart: true, keepsSelection: true }, selected);
    });
  }

  trail(): Crumb[] {
    const { shown, host } = this.session;
    return shown ? this.#trail.to(shown.model, host.state().function) : [];
  }

  trace(direction: "upstream" | "downstream"): void {
    this.session.host.update({ _trace: this.session.host.state()._trace === direction ? null : direction });
  }

  isolate(steps: number | null): void {
    this.#when(({ state, scene, model }) => {
      const nodes = state._near?.nodes ?? state.selected;
      if (!nodes.length) return;
      const { near: _, ..._expanded } = state._expanded;
      const { near: __, ..._callouts } = state._callouts;
      // The new drawing has its own first screen, which must not close a group over these.
      const drawn = model.nodesOf([...nodes, ...state.selected]).filter((node) => hasOwnBox(scene, node));
      const changes = { _expanded, _callouts, _near: steps === null ? null : { nodes, steps } };
      this.session.change(
        changes,
        { stay: true },
        drawn.map((node) => model.id(node)),
      );
    });
  }

  nextHit(direction: number): void {
    this.#when((shown) => this.#goToNext(shown, this.session.hitsOf(shown.model, shown.state.query).hits, direction));
  }

  nextChange(direction: number): void {
    this.#when((shown) => this.#goToNext(shown, Object.keys(shown.model.page.marks).map(Number), direction));
  }

  #goToNext({ model, state }: Shown, nodes: number[], direction: number): void {
    const at = state.selected.length === 1 ? nodes.indexOf(model.nodesOf(state.selected)[0]) : -1;
    const next = nodes.at(at < 0 && direction < 0 ? -1 : (at + direction) % nodes.length);
    if (next !== undefined) this.goTo(next);
  }

  moveStep(direction: number): void {
    this.#when(({ scene }) => this.goToStep(scene.page + direction));
  }

  /** The selection follows its nodes through each step on the way. */
  goToStep(target: number): void {
    this.#when(({ pages, scene, state }) => {
      if (!pages[target]) return;
      let selected = state.selected;
      for (let at = scene.page; at !== target; at += Math.sign(target - at)) {
        const [from, to] = target > at ? [0, 1] : [1, 0];
        const pairs = groupBy(pages[target > at ? at + 1 : at].carried, (pair) => pair[from]);
        selected = [...new Set(selected.flatMap((id) => pairs.get(id) ?? []).map((pair) => pair[to]))];
      }
      const { name, main, graphs } = pages[target];
      const hasFunction = graphs.some((graph) => graph.owner < 0 && graph.name === scene.function);
      const step = typeof state.step === "number" ? target : name;
      this.session.host.update({
        step,
        selected,
        function: hasFunction ? scene.function : main,
        _revealed: [],
        _near: null,
      });
    });
  }

  present({ nodes, show, place }: TourStep): void {
    const changes = place && { ...place, _near: null, _trace: null };
    this.session.change({ ...changes, selected: nodes, _focus: null }, { present: true }, show);
  }
}

function hasOwnBox(scene: Scene, node: number): boolean {
  return scene.boxes[scene.boxOf[node]]?.node === node;
}
