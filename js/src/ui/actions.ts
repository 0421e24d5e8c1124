// What the user can do, by pointer, key or menu. Each action is a change of the shared state.

import { groupBy, range } from "../graph/collections";
import type { Model } from "../graph/model";
import { type Expansion, expanding, opening, type TourStep } from "../graph/state";
import { toScreen } from "../scene/camera";
import { steppableAt, stepped, toggled, toggledBeside } from "../scene/openings";
import { nodesOfBox, outerOf } from "../scene/queries";
import type { Box, Point } from "../scene/scene";
import type { Notices } from "./notices";
import type { Session } from "./session";
import type { Intent, Shown } from "./shown";
import { spoken } from "./spoken";
import type { Surface } from "./surface";

export class Actions {
  /** The functions that led to the present one. */
  #entered: string[] = [];

  constructor(
    private readonly session: Session,
    private readonly surface: Surface,
    private readonly notices: Notices,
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
      this.surface.framing = null;
      this.session.setCursor(scene.boxes[index]);
      this.session.host.update({ selected: mode === "toggle" && wasSelected ? others : [...others, ...ids] });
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
      this.session.change(changes, { centre: ids }, ids);
    });
  }

  /** Open a closed group in place or close an open one, keeping it at `at` on the screen. */
  toggle(index: number, at?: Point): void {
    this.#when(({ scene, state }) => {
      const { callout } = scene.boxes[index];
      const intent = callout ? this.#keeping(scene.boxes[callout.anchor]) : this.#keeping(scene.boxes[index], at);
      this.session.change(opening(state, scene, toggled(scene, index)), intent);
    });
  }

  /** Open a group in a callout, or close its callout. */
  toggleBeside(index: number): void {
    this.#when(({ scene, state }) => {
      const box = index > 0 ? scene.boxes[index] : null;
      if (!box?.key || box.shape === "terminal") return;
      const kept = box.callout ? scene.boxes[box.callout.anchor] : box;
      this.session.change(opening(state, scene, toggledBeside(scene, index)), this.#keeping(kept));
    });
  }

  /** Move the callout at a box on to the previous or next block of its kind. */
  stepCallout(index: number, way: "previous" | "next"): void {
    this.#when(({ scene, state }) => {
      const panel = steppableAt(scene, index);
      if (panel === undefined) return;
      const box = scene.boxes[panel];
      const key = box.callout?.[way][box.key] as string;
      this.session.change(
        opening(state, scene, stepped(scene, panel, way)),
        this.#keeping(scene.boxes[outerOf(scene, panel)]),
      );
      this.notices.announce(key);
    });
  }

  #keeping(box: Box, at?: Point): Intent {
    const { x, y, width } = toScreen(this.surface.camera, box);
    return { keep: box, at: at ?? { x: x + width / 2, y } };
  }

  toggleChip(index: number): void {
    this.#when(({ scene, model, folding, state }) => {
      const box = scene.boxes[index];
      const id = model.id(box.node);
      const isOpen = state._revealed.includes(id);
      const _revealed = isOpen ? state._revealed.filter((other) => other !== id) : [...state._revealed, id];
      const show = isOpen ? [] : [box.node, ...folding.foldedBehind([box.node])].map((node) => model.id(node));
      const { x, y } = toScreen(this.surface.camera, box);
      this.session.change({ _revealed, ...opening(state, scene, scene) }, { keep: box, at: { x, y } }, show);
    });
  }

  /** What a double-click or Enter does to a box. */
  activate(index: number, at?: Point): void {
    this.#when(({ scene }) => {
      const box = index > 0 ? scene.boxes[index] : null;
      if (box?.key) this.toggle(index, at);
      else if (box?.callee != null) this.enter(box.callee);
      else if (box?.chip) this.toggleChip(index);
    });
  }

  /** Close the group around the cursor, or go back to the calling function. */
  leave(): void {
    this.#when(({ scene, model }) => {
      const index = this.session.cursor();
      const frame = index <= 0 ? 0 : scene.boxes[index].shape === "frame" ? index : scene.boxes[index].parent;
      const caller = this.trail(model, scene.function).at(-2);
      if (frame > 0) this.toggle(frame);
      else if (caller !== undefined) this.enter(caller);
    });
  }

  expand(expansion: Expansion): void {
    this.#when(({ state, scene }) =>
      this.session.change(expanding(state, scene, expansion), expansion === "all" ? null : { restart: true }),
    );
  }

  reset(): void {
    this.session.change({ _expanded: {}, _callouts: {}, _revealed: [], _near: null, _trace: null }, { restart: true });
  }

  enter(name: string): void {
    this.session.host.update({ function: name, selected: [], _near: null, _trace: null });
  }

  /** The breadcrumb to `present`. Coming back to a function cuts it short there. */
  trail(model: Model, present: string): string[] {
    const known = this.#entered.filter((name) => model.functions.has(name));
    const trail = known[0] === model.page.main ? known : [model.page.main];
    this.#entered = trail.includes(present) ? trail.slice(0, trail.indexOf(present) + 1) : [...trail, present];
    return this.#entered;
  }

  trace(direction: "upstream" | "downstream"): void {
    this.session.host.update({ _trace: this.session.host.state()._trace === direction ? null : direction });
  }

  isolate(steps: number | null): void {
    this.#when(({ state }) => {
      const nodes = state._near?.nodes ?? state.selected;
      const { near: _, ..._expanded } = state._expanded;
      const { near: __, ..._callouts } = state._callouts;
      if (nodes.length)
        this.session.host.update({ _expanded, _callouts, _near: steps === null ? null : { nodes, steps } });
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

  present({ nodes, expand, show }: TourStep): void {
    this.#when(({ model, scene, state }) => {
      const [first] = model.nodesOf(nodes);
      const place = { function: first === undefined ? scene.function : model.functionOf(first).name, _near: null };
      const changes = {
        ...place,
        selected: nodes,
        ...(expand && expanding({ ...state, ...place }, { ...place, page: scene.page }, expand)),
      };
      this.session.change(changes, { present: nodes }, show);
    });
  }
}
