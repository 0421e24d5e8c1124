// The entry for Python's embedded engine (export/engine). Arguments and results travel as JSON.

import { openBeside, stepTowards } from "./graph/callouts";
import { opening, type State } from "./graph/state";
import type { WirePage } from "./graph/wire";
import { type FlatGraph, layoutFlat } from "./layout/flat";
import { figureOf } from "./paint/figure";
import type { Framing } from "./paint/picture";
import { withFont } from "./paint/svg-font";
import { DARK, LIGHT } from "./paint/theme";
import { Drafter } from "./scene/drafter";
import type { Size } from "./scene/scene";
import { measure } from "./scene/text";
import { pngScale } from "./ui/export";
import { savedPage } from "./ui/page";

const MOST_PREVIEWED_BOXES = 1000;
const PREVIEWED_START = 200;

export function headless() {
  let drafter: Drafter;

  const figure = (state: State, framing: Framing) =>
    figureOf(drafter, state, state.theme === "dark" ? DARK : LIGHT, framing);

  const calls = {
    open(pages: WirePage[]) {
      drafter = new Drafter(pages);
      return null;
    },
    layout: (graph: FlatGraph) => layoutFlat(graph),
    page: savedPage,
    measure,

    /** What is open in a state. */
    opening: (state: State) => drafter.reopen(state),

    /** Why the last of the author's groups cannot be made; else empty. */
    refusal: (state: State) => drafter.outliner(state).hierarchy.refusal,

    /** The state in which `show` can be seen. */
    reveal(state: State, show: string[]) {
      const scene = drafter.draw({ state, show });
      return { revealed: scene.revealed, ...opening(state, scene, scene) };
    },

    /** The state with `paths` open in place too, and the groups round them unless those may stay callouts. */
    expand: (state: State, paths: string[], keepsCallouts: boolean) =>
      drafter.reopen(state, (opened, outliner) => {
        const more = outliner.resolve(paths);
        const named = paths.flatMap((path) => outliner.find(path));
        for (const group of keepsCallouts ? named : more.groups) opened.beside.delete(group);
        for (const group of more.groups) outliner.open(opened, group);
        for (const [first, last] of more.stacks) opened.stacks.set(first, last);
      }),

    /** The state with exactly `paths` as its callouts. */
    beside: (state: State, paths: string[]) =>
      drafter.reopen(state, (opened, outliner) => openBeside(outliner, opened, paths)),

    /** The state in which a group can be seen, open or closed. */
    uncover: (state: State, path: string) =>
      drafter.reopen(state, (opened, outliner) => {
        const own = outliner.groupsAt(path);
        const around = own.length ? own.map((group) => group.parent) : outliner.find(path);
        stepTowards(outliner, opened, [...around, ...own.filter((group) => outliner.runOf(group).length > 1)]);
        for (const group of around) outliner.open(opened, group);
        // A member of a stack leaves it by being opened.
        const stacked = outliner.outline(opened).filter((item) => item.members.length > 1 && !item.isOpen);
        for (const group of own) if (stacked.some((item) => item.members.includes(group))) outliner.open(opened, group);
      }),

    svg: (state: State, size: Size | null) => withFont(figure(state, { size: size ?? undefined }).svg),

    picture(state: State, size: Size | null) {
      const drawn = figure(state, { size: size ?? undefined });
      return { ...drawn, ...pngScale(drawn) };
    },

    /** What a viewport first shows. With too many boxes to draw in a moment: the top level, or else its start. */
    preview(given: State, viewport: Size) {
      const isHeavy = (state: State) => drafter.countBoxes(state) > MOST_PREVIEWED_BOXES;
      const top = isHeavy(given) ? { ...given, _expanded: {}, _callouts: {}, _folding: true } : given;
      if (!isHeavy(top)) return figure(top, { viewport });
      const { model, nodes } = drafter.outliner(top).hierarchy.subgraph;
      const start = nodes.slice(0, PREVIEWED_START).map((node) => model.id(node));
      return figure({ ...top, _near: { nodes: start, steps: 0 } }, { viewport });
    },
  };

  return (name: keyof typeof calls, json: string): string =>
    JSON.stringify((calls[name] as (...given: unknown[]) => unknown)(...JSON.parse(json)));
}
