// What enters and leaves a callout. Each such line starts or ends at a few words, which take a box's place in the
// level: so a mask appears just above the box that uses it, and does not run down from the top.

import { ancestry } from "../graph/callouts";
import { maximum } from "../graph/collections";
import { nodeTitle, shapeText, shorten } from "../graph/format";
import type { Group } from "../graph/hierarchy";
import type { Item } from "../graph/outline";
import { FRAME } from "../layout/level";
import { bareFootprint } from "./footprints";
import type { Occupant } from "./levels";
import type { Sheet } from "./sheet";
import { LINE_HEIGHT, measure, SMALL } from "./text";
import type { Line, Piece, Ports } from "./wiring";

export interface Stub {
  line: Line;
  texts: string[];
  /** Among the level's occupants. */
  position: number;
}

const LONGEST_NAME = 22;
const MOST_NAMES = 3;

/** The level of a callout, with an occupant before the others for each entry, and one after them for each exit. */
export function withStubs(sheet: Sheet, callout: Item, ports: Ports, inner: Occupant[], isHorizontal: boolean) {
  const { model } = sheet.subgraph;
  const names = (texts: string[]) => {
    const distinct = [...new Set(texts)].map((text) => shorten(text, LONGEST_NAME));
    return distinct.length > MOST_NAMES
      ? [...distinct.slice(0, MOST_NAMES - 1), `${distinct.length - MOST_NAMES + 1} more`]
      : distinct;
  };
  const entries = ports.inputs.map((line, port): Stub => {
    const texts = port ? line.values.map((value) => nameOutside(sheet, callout, model.producer[value])) : [];
    return { line, texts: port ? names(texts) : [shapeText(model, line.values[0])].filter(Boolean), position: port };
  });
  const last = maximum(ports.outputs, (line) => maximum(line.values, (value) => value));
  const exits = ports.outputs.map((line, port): Stub => {
    const users = line.values.flatMap((value) => sheet.subgraph.folding.users(value));
    const outside = users.filter(
      (user) => !ancestry(sheet.hierarchy.groupOf[user]).includes(callout.members[0] as Group),
    );
    const isMain = line.values.includes(last);
    const texts = isMain ? [] : names(outside.map((user) => nameOutside(sheet, callout, user)));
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
  const pieces = ports.pieces.map(
    (piece): Piece => ({
      ...piece,
      sourceBox: piece.sourceBox === FRAME ? piece.sourcePort : entries.length + piece.sourceBox,
      sourcePort: piece.sourceBox === FRAME ? 0 : piece.sourcePort,
      targetBox: piece.targetBox === FRAME ? exits[piece.targetPort].position : entries.length + piece.targetBox,
      targetPort: piece.targetBox === FRAME ? 0 : piece.targetPort,
    }),
  );
  const occupants = [
    ...entries.map((stub) => occupantOf(stub, true)),
    ...inner,
    ...exits.map((stub) => occupantOf(stub, false)),
  ];
  return { occupants, pieces, stubs: [...entries, ...exits] };
}

/** What a reader of the callout would call `node`: the largest named part that holds it and not the callout. */
function nameOutside({ subgraph, hierarchy }: Sheet, callout: Item, node: number): string {
  const around = ancestry(callout.members[0] as Group);
  const named = ancestry(hierarchy.groupOf[node]).find((group) => group.name && !around.includes(group));
  return named?.name || hierarchy.moduleName.get(node) || nodeTitle(subgraph.model, node);
}
