// What enters and leaves a callout. Each such line starts or ends at a few words, which take a box's place in the
// level: so a mask appears just above the box that uses it, and does not run down from the top.

import { ancestry } from "../graph/callouts";
import { groupBy, maximum, reach } from "../graph/collections";
import { nodeTitle, shapeText, shorten } from "../graph/format";
import type { Group } from "../graph/hierarchy";
import type { Item } from "../graph/outline";
import { FRAME } from "../layout/level";
import { bareFootprint } from "./footprints";
import type { Occupant } from "./levels";
import { commonStart } from "./lines";
import type { Sheet } from "./sheet";
import { LINE_HEIGHT, measure, SMALL } from "./text";
import type { Line } from "./value-line";
import type { Piece, Ports } from "./wiring";

export interface Stub {
  line: Line;
  texts: string[];
  /** Among the level's occupants. */
  position: number;
}

const LONGEST_NAME = 22;
const MOST_NAMES = 3;
const FEWEST_MAIN_INPUTS = 3;

/** The level of a callout, with an occupant before the others for each entry, and one after them for each exit. */
export function withStubs(sheet: Sheet, callout: Item, ports: Ports, inner: Occupant[], isHorizontal: boolean) {
  const { subgraph } = sheet;
  const { model } = subgraph;
  const namesOf = (nodes: number[]) => {
    const isTerminal = (node: number) => ["input", "output"].includes(model.form(node).kind);
    const ends = nodes.filter(isTerminal).map((node) => model.name(node));
    const shared = ends.length > 1 ? ends.reduce((start, name) => commonStart(`${start}.`, `${name}.`) || start) : "";
    const others = nodes.filter((node) => !isTerminal(node)).map((node) => nameOutside(sheet, callout, node));
    const isOneStart = ends.every((name) => name.startsWith(shared));
    const names = [...new Set([...(shared && isOneStart ? [shared] : ends), ...others])].map((name) =>
      shorten(name, LONGEST_NAME),
    );
    return names.length > MOST_NAMES
      ? [...names.slice(0, MOST_NAMES - 1), `${names.length - MOST_NAMES + 1} more`]
      : names;
  };
  const sourcesOf = ({ values }: Line) => values.map((value) => model.producer[subgraph.origin(value)]);
  const [main] = ports.inputs.length ? sourcesOf(ports.inputs[0]) : [];
  const entries = ports.inputs.map((line, position): Stub => {
    const isMain = sourcesOf(line).every((source) => source === main);
    const texts = isMain ? [shapeText(model, line.values[0])].filter(Boolean) : namesOf(sourcesOf(line));
    return { line, texts, position };
  });
  const last = maximum(ports.outputs.flatMap(sourcesOf), (source) => source);
  const exits = ports.outputs.map((line, port): Stub => {
    const isPassing = (node: number) => !subgraph.drawn[node] && subgraph.isLeftOut(node);
    const first = line.values.flatMap((value) => subgraph.folding.users(value));
    const users = [...reach(first, (node) => (isPassing(node) ? subgraph.folding.successors(node) : []))];
    const isOutside = (node: number) => !ancestry(sheet.hierarchy.groupOf[node]).includes(callout.members[0] as Group);
    const texts = sourcesOf(line).includes(last)
      ? []
      : namesOf(users.filter((node) => subgraph.drawn[node] && isOutside(node)));
    return { line, texts, position: entries.length + inner.length + port };
  });

  const occupantOf = ({ texts }: Stub, isEntry: boolean): Occupant => {
    const width = 2 * Math.ceil(maximum(texts, (text) => measure(text, SMALL)) / 2) + 4;
    const height = texts.length * LINE_HEIGHT + 2;
    const [across, along] = isHorizontal ? [height, width] : [width, height];
    const [inputOffsets, outputOffsets] = isEntry ? [null, [across / 2]] : [[across / 2], []];
    const footprint = bareFootprint(across, along, inputOffsets, outputOffsets);
    return { footprint, inputs: isEntry ? 0 : 1, hasFreeInputOrder: false };
  };
  const lastPorts = sideInputsLast(ports.pieces, inner);
  const ordered = new Set(Array.from(lastPorts.keys(), (piece) => piece.targetBox));
  const pieces = ports.pieces.map(
    (piece): Piece => ({
      ...piece,
      sourceBox: piece.sourceBox === FRAME ? piece.sourcePort : entries.length + piece.sourceBox,
      sourcePort: piece.sourceBox === FRAME ? 0 : piece.sourcePort,
      targetBox: piece.targetBox === FRAME ? exits[piece.targetPort].position : entries.length + piece.targetBox,
      targetPort: piece.targetBox === FRAME ? 0 : (lastPorts.get(piece) ?? piece.targetPort),
    }),
  );
  const occupants = [
    ...entries.map((stub) => occupantOf(stub, true)),
    ...inner.map((occupant, box) => (ordered.has(box) ? { ...occupant, hasFreeInputOrder: false } : occupant)),
    ...exits.map((stub) => occupantOf(stub, false)),
  ];
  return { occupants, pieces, stubs: [...entries, ...exits] };
}

/** New ports, where a box takes its inputs in any order and a mask would come between queries, keys and values. */
function sideInputsLast(pieces: Piece[], inner: Occupant[]): Map<Piece, number> {
  const isAside = ({ sourceBox, sourcePort }: Piece) => sourceBox === FRAME && sourcePort > 0;
  const ports = new Map<Piece, number>();
  for (const [box, arriving] of groupBy(pieces, (piece) => piece.targetBox)) {
    const main = arriving.filter((piece) => !isAside(piece));
    if (!inner[box]?.hasFreeInputOrder || arriving.length !== inner[box].inputs) continue;
    if (main.length < FEWEST_MAIN_INPUTS || main.length === arriving.length) continue;
    for (const [port, piece] of [...main, ...arriving.filter(isAside)].entries()) ports.set(piece, port);
  }
  return ports;
}

/** What a reader of the callout would call `node`: the largest named part that holds it and not the callout. */
function nameOutside({ subgraph, hierarchy }: Sheet, callout: Item, node: number): string {
  const around = ancestry(callout.members[0] as Group);
  const part = ancestry(hierarchy.groupOf[node]).find((group) => !around.includes(group));
  const own = hierarchy.labelOf.get(node)?.title || hierarchy.moduleName.get(node) || nodeTitle(subgraph.model, node);
  return (part && ((part.isAtom && part.title) || part.name || part.title)) || own;
}
