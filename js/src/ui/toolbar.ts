// The bar on top: where we are, the search box and the menus.

import { groupBy, range } from "../graph/collections";
import { sumParams } from "../graph/figures";
import { counted, shortCount, shorten } from "../graph/format";
import type { Model } from "../graph/model";
import type { State } from "../graph/state";
import type { Context, Part } from "./context";
import { button, type Content, element, refill, withAttributes } from "./dom";
import type { Editor } from "./editor";
import { exportMenu } from "./export-menu";
import type { Framer } from "./framer";
import { toggleFullScreen } from "./full-screen";
import type { Help } from "./help";
import { type Choice, Menu } from "./menu";
import type { Shown } from "./shown";
import type { Tour } from "./tour";
import type { Crumb } from "./trail";

const CATEGORY_NAMES = { family: "operator", dtype: "dtype", scope: "scope", span: "source" };
const SEARCH_HELP = "Words, op:Conv, name:, scope:, span:, dtype:, shape:*x768, strides=2, /regex/. A minus excludes.";
const MOST_CRUMBS = 3;

export class Toolbar implements Part {
  readonly search = withAttributes(element("input", ""), {
    type: "text",
    role: "searchbox",
    "aria-label": "Search",
    placeholder: "Search: op:MatMul shape:*x768",
    title: SEARCH_HELP,
    spellcheck: false,
  });
  readonly #count = withAttributes(element("span", "count muted"), { role: "status" });
  readonly #crumbs = element("nav", "crumbs");
  readonly #summary = element("span", "summary muted");
  readonly #functions = new Menu("Functions", () => this.#functionChoices());
  readonly #colors = new Menu("Colour", () => this.#colorChoices());
  readonly root: HTMLElement;
  #place: unknown[] = [];

  constructor(
    private readonly context: Context,
    private readonly parts: { framer: Framer; tour: Tour; help: Help; editor: Editor },
  ) {
    const { actions, session, surface } = context;
    this.#functions.root.hidden = true;
    this.root = element(
      "div",
      "toolbar",
      element("div", "place", this.#crumbs, this.#summary),
      element(
        "div",
        "controls",
        element("label", "search", this.search, this.#count),
        this.#functions.root,
        this.#colors.root,
        new Menu("View", () => this.#viewChoices()).root,
        button("Fit", () => parts.framer.fit()),
        exportMenu(context, parts.framer).root,
      ),
    );
    this.search.addEventListener("input", () => session.host.update({ query: this.search.value }));
    this.search.addEventListener("keydown", (event) => {
      if (event.key === "Enter") actions.nextHit(event.shiftKey ? -1 : 1);
      if (event.key !== "Escape") return;
      session.host.update({ query: "" });
      surface.focus();
    });
  }

  update({ model, scene, state, hits, queryError }: Shown): void {
    if (this.search.value !== state.query) this.search.value = state.query;
    const at = state.selected.length === 1 ? hits.indexOf(model.nodesOf(state.selected)[0]) : -1;
    const total = at >= 0 ? `${at + 1} of ${hits.length}` : counted(hits.length, "hit");
    this.#count.textContent = queryError ? "bad regex" : state.query.trim() && total;
    withAttributes(this.search, { "aria-invalid": Boolean(queryError), title: queryError || SEARCH_HELP });
    this.#colors.button.replaceChildren(
      "Colour",
      element("span", "wide-only", `: ${colorNames(model, state)[state.color_by] ?? CATEGORY_NAMES.family}`),
    );
    this.#functions.root.hidden = model.functions.size < 2;

    const trail = this.context.actions.trail();
    if (this.#place[0] === model && this.#place[1] === trail && this.#place[2] === scene.function) return;
    this.#place = [model, trail, scene.function];
    const title = element("b", "", shorten(model.page.title, 60));
    refill(this.#crumbs, [title, ...this.#links(trail)], this.context.surface.canvas);
    this.#summary.textContent = ` · ${summaryOf(model, scene.function)}`;
    this.#summary.title = summaryOf(model, scene.function);
  }

  /** The main function is always among them. */
  #links(trail: Crumb[]): Content[] {
    return trail.flatMap(({ name, call }, depth) => {
      if (depth && depth <= trail.length - MOST_CRUMBS) return depth === 1 ? " › …" : [];
      const text = shorten(name, 40);
      if (depth < trail.length - 1) return [" › ", button(text, () => this.context.actions.returnTo(depth), "link")];
      return [" › ", element("span", "muted", text, depth > 0 && call === null && " (never called)")];
    });
  }

  #option<Key extends keyof State>(label: string, key: Key, on: State[Key], off = on): Choice {
    const isChecked = this.context.session.host.state()[key] === on;
    return { label, isChecked, run: () => this.context.session.host.update({ [key]: isChecked ? off : on }) };
  }

  #colorChoices(): Choice[] {
    const { shown } = this.context.session;
    const names = shown ? colorNames(shown.model, shown.state) : {};
    return Object.entries(names).map(([mode, name]) => this.#option(name, "color_by", mode));
  }

  #viewChoices(): (Choice | null)[] {
    const { actions } = this.context;
    const hasOwnTour = this.context.session.host.state()._tour.length > 0;
    return [
      { label: "Open all", aside: "O", run: () => actions.expand("all") },
      { label: "Close all", aside: "C", run: () => actions.expand([]) },
      { label: "First screen", aside: "0", run: () => actions.reset() },
      ...this.parts.editor.history(),
      null,
      this.#option("Show plumbing", "simplify", false, true),
      this.#option("Show folded operators", "_folding", false, true),
      this.#option("Full records", "detail", "full", "compact"),
      this.#option("Left to right", "direction", "left-right", "top-down"),
      null,
      this.#option("Light", "theme", "light", "auto"),
      this.#option("Dark", "theme", "dark", "auto"),
      null,
      {
        label: hasOwnTour ? "Start the tour" : "Tour in execution order",
        aside: "T",
        run: () => this.parts.tour.start(),
      },
      { label: "Full screen", run: () => toggleFullScreen(this.context) },
      { label: "Keys", aside: "?", run: () => this.parts.help.toggle() },
    ];
  }

  #functionChoices(): Choice[] {
    const {
      session: { shown },
      actions,
    } = this.context;
    if (!shown) return [];
    const hitsByFunction = groupBy(shown.hits, (node) => shown.model.functionOf(node));
    return Array.from(shown.model.functions.values(), (graph) => ({
      label: shorten(graph.name, 60),
      aside: hitsByFunction.has(graph) ? counted(hitsByFunction.get(graph)?.length ?? 0, "hit") : "",
      isChecked: graph.name === shown.scene.function,
      run: () => actions.enter(graph.name),
    }));
  }
}

/** What each value of `color_by` is called. */
function colorNames({ page }: Model, { _overlay }: State): Record<string, string> {
  const series = Object.fromEntries(page.series.map(({ key, label }) => [key, shorten(label, 32)]));
  return { ...CATEGORY_NAMES, ...series, params: "parameters", ...(_overlay && { overlay: "overlay" }) };
}

function summaryOf(model: Model, functionName: string): string {
  if (model.page.summary && functionName === model.page.main) return shorten(model.page.summary, 200);
  const { first, end } = model.function(functionName);
  const nodes = range(first, end);
  const params = sumParams(model, nodes);
  const active = params - model.page.idleParams;
  return (
    counted(nodes.filter((node) => model.isOperator(node)).length, "op") +
    (params ? ` · ${shortCount(params)} params` : "") +
    (active < params && functionName === model.page.main ? `, ${shortCount(active)} active` : "")
  );
}
