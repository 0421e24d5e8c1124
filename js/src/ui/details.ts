// The panel about the selection.

import { cutAfter } from "../graph/cuts";
import { Role } from "../graph/folding";
import { counted, nodeTitle, shorten, spanPlace, typeText } from "../graph/format";
import { remarksOf } from "../graph/remarks";
import { calloutsOf } from "../scene/openings";
import { heldBy, nodesOfBox } from "../scene/queries";
import type { Context, Part } from "./context";
import { button, type Content, element, fill, refill, table, withAttributes } from "./dom";
import { changeRows, contentRows, countedWith, ownName, seriesRows, uniformRows } from "./facts";
import { besidePlumbing, originOf } from "./grouping";
import { statisticsContent } from "./histogram";
import type { Shown } from "./shown";
import { TensorPanel } from "./tensor-panel";

const MOST_REVEALED = 500;
const MOST_SLOTS = 60;
const MOST_LINKS = 8;
const MOST_WEIGHTS = 4;
const LONGEST_NAME = 300;
const DEFAULT_STEPS = 2;

function section(title: string, ...content: Content[]): Content {
  return content.some(Boolean) && element("section", "", element("h4", "", title), ...content);
}

/** A long path wraps after a slash, not within a word or a line number. */
function breakable(path: string): Content[] {
  return shorten(path, LONGEST_NAME)
    .split(/(?<=[\\/])/)
    .flatMap((part) => [part, part && element("wbr", "")]);
}

export class Details implements Part {
  readonly root = withAttributes(element("aside", "details"), { "aria-label": "Details", hidden: "" });
  #subject: unknown[] = [];

  readonly #tensors: TensorPanel;

  constructor(private readonly context: Context) {
    this.#tensors = new TensorPanel(context);
  }

  update(shown: Shown): void {
    const { session } = this.context;
    const { state, scene, model } = shown;
    const nodes = model.nodesOf(state.selected);
    const isHidden = !nodes.length || state._tour_step >= 0 || String(session.dismissed) === String(state.selected);
    this.root.hidden = isHidden;
    if (!nodes.length || !isHidden) session.dismissed = null;
    const subject = isHidden ? [] : [String(nodes), scene, state._trace, shown.cut];
    if (subject.length === this.#subject.length && subject.every((part, index) => part === this.#subject[index]))
      return;
    const isNew = subject[0] !== this.#subject[0];
    this.#subject = subject;
    const close = () => {
      session.dismissed = state.selected;
      session.refresh();
    };
    const content = isHidden ? [] : [button("×", close, "close", "Close details"), ...this.#describe(shown, nodes)];
    refill(this.root, content, this.context.surface.canvas);
    if (isNew) this.root.scrollTop = 0;
  }

  #describe(shown: Shown, nodes: number[]): Content[] {
    const { model, scene, folding, state, emphasis } = shown;
    if (nodes.length === 1) return this.#ofNode(shown, nodes[0]);
    const [only] = emphasis.selected.size === 1 && !emphasis.holding.size ? emphasis.selected : [];
    const box = only !== undefined && nodesOfBox(scene, only).length === nodes.length ? scene.boxes[only] : null;
    const toggle =
      box && button(box.shape === "frame" ? "Close" : "Open", () => this.context.actions.toggle(only as number));
    const isBeside = box && calloutsOf(scene, only as number).length > 0;
    const beside =
      box?.key &&
      box.shape !== "terminal" &&
      !box.callout &&
      withAttributes(
        button("Open beside", () => this.context.actions.toggleBeside(only as number)),
        { "aria-pressed": Boolean(isBeside) },
      );
    const owner = box && box.node >= 0 ? box.node : -1;
    return [
      element("h3", "", box ? box.title : counted(nodes.length, "node")),
      box && element("p", "muted", shorten([box.suffix, box.key].filter(Boolean).join(" · "), LONGEST_NAME)),
      box && element("p", "muted", originOf(model, box)),
      this.#tools(shown, owner, toggle, beside, this.#plumbing(shown, nodes)),
      owner >= 0 && this.#cutConfig(shown, owner),
      box && this.#tensors.section(shown, nodes),
      section("This run", table(remarksOf(model).rows(nodes))),
      section("Contents", table(contentRows(folding, nodes))),
      owner >= 0 && section("Attributes", table(model.form(owner).attrs)),
      section("Figures", table(seriesRows(folding, box ? heldBy(scene, only as number) : nodes, state._overlay, true))),
      !box && section("Nodes", this.#links(shown, nodes, "", MOST_SLOTS)),
    ];
  }

  #plumbing({ scene, folding, state }: Shown, nodes: number[]): Content {
    const beside = state.simplify && nodes.length <= MOST_REVEALED ? besidePlumbing(scene, folding, nodes) : [];
    return beside.length > 0 && button("Show plumbing", () => this.context.actions.revealAround(beside));
  }

  #ofNode(shown: Shown, node: number): Content[] {
    const { model, folding, state } = shown;
    const { op, kind, callee, description, inputNames, outputNames, attrs, literal } = model.form(node);
    const called = callee === null ? undefined : model.functions.get(callee);
    const enter = called && button("Open function", () => this.context.actions.enterCall(node));
    const typed = (value: number) => {
      const quantization = model.page.quantization[value];
      const text = typeText(model, value).replace(/^\?$/, "");
      return element("span", "", text, quantization && element("div", "muted", quantization));
    };
    const inputs = model.operands(node).map((value, slot): Content[] => {
      const role = inputNames[slot] || `in${slot}`;
      if (value < 0) return [role, "omitted"];
      const producer = model.producer[folding.source(value)];
      const constant = model.form(producer).literal;
      return [
        role,
        element("span", "", typed(value), constant && ` = ${constant}`, " ", this.#links(shown, [producer], "← ", 1)),
      ];
    });
    const outputs = model
      .outputs(node)
      .map((value, slot) => [
        outputNames[slot] || `out${slot}`,
        element("span", "", typed(value), " ", this.#links(shown, folding.users(value), "→ ", MOST_LINKS)),
      ]);
    const capped = (rows: Content[][]) =>
      table(
        rows.length > MOST_SLOTS ? [...rows.slice(0, MOST_SLOTS), ["…", `${rows.length - MOST_SLOTS} more`]] : rows,
      );
    return [
      element("h3", "", shorten(op || kind, LONGEST_NAME)),
      element("p", "", ...breakable(ownName(model, node))),
      element("p", "muted", shorten(model.scopeParts(model.page.scopeOf[node]).join(" › "), LONGEST_NAME)),
      description && element("p", "description", description),
      this.#tools(shown, node, enter, this.#plumbing(shown, [node])),
      this.#cutConfig(shown, node),
      this.#tensors.section(shown, [node]),
      section("Changes", table(changeRows(model, node))),
      section("This run", table(remarksOf(model).rows([node]))),
      section("Inputs", capped(inputs)),
      section("Outputs", capped(outputs)),
      section(
        "Attributes",
        table([...(literal ? [["data", literal]] : []), ...uniformRows(model.form(node)), ...attrs]),
      ),
      ...this.#weights(shown, node),
      section("Figures", table(seriesRows(folding, countedWith(shown.scene, folding, node), state._overlay, true))),
      ...(called?.attrs ?? []).map(([name, text]) => text.includes("\n") && section(name, element("pre", "", text))),
      section("Function", table(called?.attrs.filter(([, text]) => !text.includes("\n")) ?? [])),
      this.#source(shown, node),
    ];
  }

  #links({ model }: Shown, nodes: number[], arrow: string, most: number): Content {
    const links = nodes
      .slice(0, most)
      .map((node) =>
        button(arrow + shorten(nodeTitle(model, node), 40), () => this.context.actions.goTo(node), "link"),
      );
    return element(
      "span",
      "links",
      ...links,
      nodes.length > most && element("span", "muted", `${nodes.length - most} more`),
    );
  }

  #tools({ model, state, cut }: Shown, node: number, ...first: Content[]): Content {
    const { actions } = this.context;
    const pressed = (text: string, isOn: boolean, onClick: () => void) =>
      withAttributes(button(text, onClick), { "aria-pressed": isOn });
    const mayCut = node >= 0 && cutAfter(model, node) !== null;
    return element(
      "div",
      "tools",
      ...first,
      pressed("Upstream", state._trace === "upstream", () => actions.trace("upstream")),
      pressed("Downstream", state._trace === "downstream", () => actions.trace("downstream")),
      pressed("Only nearby", state._near !== null, () => actions.isolate(state._near ? null : DEFAULT_STEPS)),
      mayCut && pressed("Split here", cut === node, () => this.context.session.showCut(cut === node ? -1 : node)),
    );
  }

  #cutConfig({ model, cut }: Shown, node: number): Content {
    if (cut !== node) return null;
    const config = cutAfter(model, node) as string;
    const text = element("pre", "cut", config);
    const copy = () => {
      // Selected too, so that Ctrl+C works where the page may not use the clipboard.
      getSelection()?.selectAllChildren(text);
      navigator.clipboard?.writeText(config).then(
        () => this.context.notices.say("Copied"),
        () => {},
      );
    };
    return section("Split after this node", text, button("Copy", copy));
  }

  /** The node's own data, or that of the weights which it uses, through folded operators too. */
  #weights({ model, folding, scene }: Shown, node: number): Content[] {
    const isWeight = (other: number) =>
      model.form(other).kind === "constant" && (model.form(other).params > 0 || !model.form(other).literal);
    const sources = [node, ...folding.foldedBehind([node], MOST_SLOTS)].flatMap((user) => folding.predecessors(user));
    const weights =
      model.form(node).kind === "constant"
        ? [node]
        : [...new Set(sources)].filter((other) => folding.role[other] !== Role.Folded && isWeight(other));
    return weights.slice(0, MOST_WEIGHTS).map((weight) => {
      const body = element("div", "statistics", element("p", "muted", "Asking the kernel…"));
      this.context.session.host.statistics(scene.page, model.id(weight), (answer) =>
        fill(body, statisticsContent(answer)),
      );
      return section("Weight", element("p", "", ...breakable(model.name(weight))), body);
    });
  }

  #source({ model }: Shown, node: number): Content {
    const span = model.span(node);
    if (!span) return null;
    return section(
      "Source",
      element(
        "p",
        "",
        ...breakable(spanPlace(span, true)),
        span[3] && element("i", "muted", " inherited from a consumer"),
      ),
      span[2] && element("pre", "", span[2]),
      button("Select all from here", () => this.context.actions.selectSameSource(node), "link"),
    );
  }
}
