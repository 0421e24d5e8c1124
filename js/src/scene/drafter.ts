// From a view's state to its scene. The worker and Python's engine both run this, and it keeps what it can
// from one request to the next.

import { openBeside, steppingOf, stepTowards } from "../graph/callouts";
import { getOrCreate } from "../graph/collections";
import { editsOf } from "../graph/edits";
import { findArms, firstScreen, type Gauge } from "../graph/first-screen";
import { Folding, Role } from "../graph/folding";
import { nodeTitle, shorten } from "../graph/format";
import { type Group, Hierarchy } from "../graph/hierarchy";
import { Model } from "../graph/model";
import { copyOf, type Item, nodeOfItem, type Opened, Outliner } from "../graph/outline";
import { type Expansion, expansionKey, type Note, opening, type Place, pageIndex, type State } from "../graph/state";
import { Subgraph } from "../graph/subgraph";
import type { WirePage } from "../graph/wire";
import { colorItems } from "./coloring";
import { Composition } from "./compose";
import { Faces } from "./faces";
import { Arranger } from "./levels";
import { withPins } from "./pins";
import { addAnnex } from "./remarks";
import type { Scene, Size } from "./scene";
import { ownerOf, Sheet } from "./sheet";

export interface Request {
  state: State;
  /** Ids of nodes that must be seen, whatever hides them. */
  show: string[];
  /** The pixels that the figure is arranged for. Without it, a laptop's view of the state's height. */
  room?: Size;
}

const LAPTOP_WIDTH = 1100;
const TOOLBAR_HEIGHT = 40;
const LAPTOP_ROOM = { width: LAPTOP_WIDTH, height: 660 };

export function roomOf({ state, room }: Request): Size {
  return room ?? state._room ?? { width: LAPTOP_WIDTH, height: state.height - TOOLBAR_HEIGHT };
}

const LONGEST_NOTE = 600;
/** A larger drawing is the same in any room. */
export const MOST_WRAPPED_BOXES = 200;
const LEAST_WRAPPED_SCALE = 0.5;

/** Two requests with the same key give the same scene. */
export function sceneKey(state: State, room?: Size): string {
  const { selected, query, theme, height, _fits_height, _room, _trace, _tour, _tour_step, _focus, ...rest } = state;
  return JSON.stringify([rest, roomOf({ state, show: [], room })]);
}

export class Drafter {
  private readonly foldings = new Map<number, Folding>();
  private readonly arranger = new Arranger();
  private latest?: { key: string; outliner: Outliner; firstScreen?: { key: string; opened: Opened } };

  constructor(private readonly pages: WirePage[]) {}

  folding(state: State): Folding {
    const page = pageIndex(this.pages, state.step);
    return getOrCreate(this.foldings, page, () => new Folding(new Model(this.pages[page])));
  }

  draw(request: Request): Scene {
    const [{ state: given, show }, room] = [request, roomOf(request)];
    const folding = this.folding(given);
    const { model } = folding;
    const shown = model.nodesOf(show);
    const isRevealed = new Set(folding.revealedBy(model.nodesOf(given._revealed)));
    const hidden = given._folding
      ? shown.filter(
          (node) =>
            (given.simplify ? folding.isHideable(node) : folding.role[node] === Role.Folded) && !isRevealed.has(node),
        )
      : [];
    const state = { ...given, _revealed: [...new Set([...given._revealed, ...hidden.map((node) => model.id(node))])] };
    const outliner = this.outliner(state);
    const { subgraph } = outliner.hierarchy;

    const opened = this.opened(state, outliner, room);
    const within = subgraph.within(shown);
    stepTowards(
      outliner,
      opened,
      within.map((node) => outliner.around(node)),
    );
    for (const node of within) outliner.uncover(opened, node);
    const sheet = new Sheet(outliner.hierarchy, outliner.outline(opened));
    const { plan, composition, legend } = this.fit(sheet, outliner, opened, state, room);
    const drawing = composition.place(plan);
    const annex = addAnnex(sheet, drawing);
    return {
      ...drawing,
      annex,
      page: pageIndex(this.pages, state.step),
      function: subgraph.graph.name,
      isHorizontal: state.direction === "left-right",
      legend,
      boxOf: sheet.itemOf,
      sharedDepth: sheet.sharedDepth,
      ...openingOf(sheet.items, outliner.unframed(opened)),
      revealed: state._revealed,
      refusal: outliner.hierarchy.refusal,
    };
  }

  /** What is open after a change, with no layout but the first screen's. */
  reopen(state: State, change?: (opened: Opened, outliner: Outliner) => void) {
    const outliner = this.outliner(state);
    const opened = this.opened(state, outliner, roomOf({ state, show: [] }));
    change?.(opened, outliner);
    const paths = openingOf(outliner.outline(opened), outliner.unframed(opened));
    return { ...paths, ...opening(state, placeOf(this.pages, state, outliner), paths) };
  }

  countBoxes(state: State): number {
    const outliner = this.outliner(state);
    return outliner.outline(this.opened(state, outliner, roomOf({ state, show: [] }))).length - 1;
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
      state.simplify,
      state._edits.filter(({ kind }) => kind !== "rename"),
    ]);
    if (this.latest?.key !== key) {
      const near = state._near && { ...state._near, nodes: model.nodesOf(state._near.nodes) };
      const subgraph = new Subgraph(folding, graph, {
        revealed: state._folding ? model.nodesOf(state._revealed) : null,
        near,
        simplify: state.simplify,
        hidden: editsOf(state._edits, "hide").flatMap((edit) => model.nodesOf(edit.nodes)),
        crop: model.nodesOf(editsOf(state._edits, "only").at(-1)?.nodes ?? []),
      });
      const outliner = new Outliner(new Hierarchy(subgraph, editsOf(state._edits, "group")));
      findArms(outliner, this.gauge({ ...state, direction: "top-down" }, outliner, LAPTOP_ROOM));
      this.latest = { key, outliner };
    }
    return this.latest.outliner;
  }

  private opened(state: State, outliner: Outliner, room: Size): Opened {
    const key = expansionKey(state, placeOf(this.pages, state, outliner));
    const expansion: Expansion | undefined = state._expanded[key] ?? state._expanded["*"];
    const callouts: string[] | undefined = state._callouts[key];
    const opened = expansion ? outliner.resolve(expansion) : copyOf(this.firstScreen(state, outliner, room));
    if (callouts) openBeside(outliner, opened, callouts);
    return opened;
  }

  private firstScreen(state: State, outliner: Outliner, room: Size): Opened {
    const latest = this.latest as NonNullable<Drafter["latest"]>;
    const key = `${room.width} ${room.height} ${state.direction}`;
    if (latest.firstScreen?.key !== key) {
      const opened = firstScreen(outliner, this.gauge(state, outliner, room), this.pages.length > 1 || !state.simplify);
      latest.firstScreen = { key, opened };
    }
    return latest.firstScreen.opened;
  }

  /** Judges the plain drawing, so that a change of colour or a note leaves the same groups open. */
  private gauge(state: State, outliner: Outliner, room: Size): Gauge {
    const plain: State = { ...state, color_by: "family", detail: "compact", _notes: [], _edits: [] };
    return (tried, items) =>
      this.compose(new Sheet(outliner.hierarchy, items), outliner, tried, plain, room, true).composition;
  }

  /** Chains wrap only if that lets the whole be read. What must be scrolled anyway is easier to follow straight. */
  private fit(sheet: Sheet, outliner: Outliner, opened: Opened, state: State, room: Size) {
    const attempt = (mayWrap: boolean) => {
      const composed = this.compose(sheet, outliner, opened, state, room, mayWrap);
      return { ...composed, plan: composed.composition.fit(composed.composition.callouts) };
    };
    const wrapped = sheet.items.length <= MOST_WRAPPED_BOXES ? attempt(true) : null;
    return wrapped && wrapped.plan.scale >= LEAST_WRAPPED_SCALE ? wrapped : attempt(false);
  }

  private compose(sheet: Sheet, outliner: Outliner, opened: Opened, state: State, room: Size, mayWrap: boolean) {
    const isFull = state.detail === "full";
    const coloring = withPins(colorItems(sheet, state.color_by, state._overlay), sheet, state._pinned);
    const revealed = new Set(state._folding ? sheet.subgraph.model.nodesOf(state._revealed) : []);
    const faces = new Faces(sheet, outliner.hierarchy, coloring, isFull, revealed, editsOf(state._edits, "rename"));
    const style = {
      faces,
      notes: placeNotes(sheet, outliner, state._notes),
      steppingOf: (callout: Item) => steppingOf(sheet.items, opened, callout),
      isHorizontal: state.direction === "left-right",
      isFull,
      room,
      mayWrap,
    };
    return { composition: new Composition(sheet, style, this.arranger), legend: coloring.legend };
  }
}

function placeOf(pages: WirePage[], state: State, outliner: Outliner): Place {
  return { page: pageIndex(pages, state.step), function: outliner.hierarchy.subgraph.graph.name };
}

function openingOf(items: Item[], unframed: Set<Group>) {
  const open = items.filter((item) => item.isOpen && item.parent);
  return {
    expanded: [...unframed, ...open.filter((item) => !item.anchor)].map(({ key }) => key),
    callouts: open.filter((item) => item.anchor).map((item) => item.key),
  };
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
