// From a view's state to its scene. The worker and Python's engine both run this, and it keeps what it can
// from one request to the next.

import { getOrCreate } from "../graph/collections";
import { firstScreen } from "../graph/first-screen";
import { Folding, Role } from "../graph/folding";
import { nodeTitle, shorten } from "../graph/format";
import { Hierarchy } from "../graph/hierarchy";
import { Model } from "../graph/model";
import { type Item, nodeOfItem, type Opened, Outliner } from "../graph/outline";
import { type Expansion, expansionKey, type Note, pageIndex, type State } from "../graph/state";
import { Subgraph } from "../graph/subgraph";
import type { WirePage } from "../graph/wire";
import { colorItems } from "./coloring";
import { Composition } from "./compose";
import { Faces } from "./faces";
import { Arranger } from "./levels";
import type { Scene } from "./scene";
import { ownerOf, Sheet } from "./sheet";

export interface Request {
  state: State;
  /** Ids of nodes that must be seen, whatever hides them. */
  show: string[];
}

/** The largest drawing that the default view shows whole at a legible size. */
const ONE_SCREEN = { width: 1100, height: 740 };
const LONGEST_NOTE = 600;

/** Two states with the same key give the same scene. */
export function sceneKey(state: State): string {
  const { selected, query, theme, height, _trace, _tour, _tour_step, _focus, ...rest } = state;
  return JSON.stringify(rest);
}

export class Drafter {
  private readonly foldings = new Map<number, Folding>();
  private readonly arranger = new Arranger();
  private latest?: { key: string; outliner: Outliner; firstScreen?: Opened };

  constructor(private readonly pages: WirePage[]) {}

  folding(state: State): Folding {
    const page = pageIndex(this.pages, state.step);
    return getOrCreate(this.foldings, page, () => new Folding(new Model(this.pages[page])));
  }

  draw({ state: given, show }: Request): Scene {
    const folding = this.folding(given);
    const { model } = folding;
    const shown = model.nodesOf(show);
    const isRevealed = new Set(folding.revealedBy(model.nodesOf(given._revealed)));
    const hidden = given._folding
      ? shown.filter((node) => folding.role[node] === Role.Folded && !isRevealed.has(node))
      : [];
    const state = { ...given, _revealed: [...new Set([...given._revealed, ...hidden.map((node) => model.id(node))])] };
    const outliner = this.outliner(state);
    const { subgraph } = outliner.hierarchy;

    const opened = this.opened(state, outliner);
    for (const node of subgraph.within(shown)) outliner.uncover(opened, node);
    const sheet = new Sheet(subgraph, outliner.outline(opened));
    const { composition, legend } = this.compose(sheet, outliner, state);
    return {
      ...composition.size,
      ...composition.place(),
      page: pageIndex(this.pages, state.step),
      function: subgraph.graph.name,
      isHorizontal: state.direction === "left-right",
      legend,
      boxOf: sheet.itemOf,
      sharedDepth: sheet.sharedDepth,
      expanded: sheet.items.filter((item) => item.isOpen && item.parent).map((item) => item.key),
      revealed: state._revealed,
    };
  }

  countBoxes(state: State): number {
    const outliner = this.outliner(state);
    return outliner.outline(this.opened(state, outliner)).length - 1;
  }

  outliner(state: State): Outliner {
    const folding = this.folding(state);
    const { model } = folding;
    const graph = model.function(state.function);
    const key = JSON.stringify([
      pageIndex(this.pages, state.step),
      graph.name,
      state._folding && state._revealed,
      state._near,
    ]);
    if (this.latest?.key !== key) {
      const near = state._near && { ...state._near, nodes: model.nodesOf(state._near.nodes) };
      const subgraph = new Subgraph(folding, graph, {
        revealed: state._folding ? model.nodesOf(state._revealed) : null,
        near,
      });
      this.latest = { key, outliner: new Outliner(new Hierarchy(subgraph)) };
    }
    return this.latest.outliner;
  }

  private opened(state: State, outliner: Outliner): Opened {
    const key = expansionKey(state, {
      page: pageIndex(this.pages, state.step),
      function: outliner.hierarchy.subgraph.graph.name,
    });
    const expansion: Expansion | undefined = state._expanded[key] ?? state._expanded["*"];
    if (expansion) return outliner.resolve(expansion);
    const latest = this.latest as NonNullable<Drafter["latest"]>;
    // Judged on the plain drawing, so that a change of colour or direction leaves the same groups open.
    const plain: State = { ...state, color_by: "family", direction: "top-down", detail: "compact", _notes: [] };
    latest.firstScreen ??= firstScreen(outliner, (items) => {
      const { size } = this.compose(new Sheet(outliner.hierarchy.subgraph, items), outliner, plain).composition;
      return size.width > ONE_SCREEN.width ? -1 : ONE_SCREEN.height - size.height;
    });
    return { groups: new Set(latest.firstScreen.groups), stacks: new Map(latest.firstScreen.stacks) };
  }

  private compose(sheet: Sheet, outliner: Outliner, state: State) {
    const isFull = state.detail === "full";
    const coloring = colorItems(sheet, state.color_by, state._overlay);
    const revealed = new Set(state._folding ? sheet.subgraph.model.nodesOf(state._revealed) : []);
    const faces = new Faces(sheet, outliner.hierarchy, coloring, isFull, revealed);
    const style = {
      faces,
      notes: placeNotes(sheet, outliner, state._notes),
      isHorizontal: state.direction === "left-right",
      isFull,
    };
    return { composition: new Composition(sheet, style, this.arranger), legend: coloring.legend };
  }
}

/** A note whose subject is hidden moves to the box that hides it, and names its subject. */
function placeNotes(sheet: Sheet, outliner: Outliner, notes: Note[]): Map<number, string> {
  const { model } = sheet.subgraph;
  const texts = new Map<number, string>();
  const pin = (item: Item, subject: string, text: string) => {
    const whole =
      (subject ? `${shorten(subject, 30)}: ` : "") +
      text.slice(0, LONGEST_NOTE) +
      (text.length > LONGEST_NOTE ? "…" : "");
    const clean = whole.split("\n").map((line) => shorten(line, Infinity));
    texts.set(item.index, [texts.get(item.index) ?? [], clean].flat().join("\n"));
  };
  for (const { text, group: path, within } of notes) {
    const [node] = model.nodesOf([within]);
    const holder = sheet.items[sheet.itemOf[node]];
    if (!holder) continue;
    const keys =
      path === undefined
        ? []
        : [path, path.replace(/(\d)-(?=\d)/, "$1–"), ...outliner.groupsAt(path).map((group) => group.key)];
    const isSubject = (item: Item) =>
      path === undefined
        ? nodeOfItem(item) === node || ownerOf(item) === node
        : keys.some((key) => `.${item.key}`.endsWith(`.${key}`));
    const own = sheet.items.find(isSubject);
    pin(own ?? holder, own || (path && nodeOfItem(holder) >= 0) ? "" : (path ?? nodeTitle(model, node)), text);
  }
  return texts;
}
