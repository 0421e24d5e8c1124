import type { Folding } from "../graph/folding";
import { counted, nodeTitle, shorten, tally, typeText } from "../graph/format";
import { remarksOf } from "../graph/remarks";
import type { Overlay } from "../graph/wire";
import type { Camera } from "../scene/camera";
import { clearSpot, solidsIn } from "../scene/clearing";
import { calloutsOf } from "../scene/openings";
import { type Hit, heldBy, nodesOfBox } from "../scene/queries";
import type { Point, Rect, Scene } from "../scene/scene";
import { type Content, element, fill, table, withAttributes } from "./dom";
import {
  changeRows,
  contentRows,
  countedWith,
  ownName,
  seriesRows,
  sourceText,
  typeCells,
  uniformRows,
  valueRows,
} from "./facts";
import { tensorUnder } from "./tensor-picture";

const MOST_ROWS = 8;
const LONGEST_CELL = 90;

export class Tooltip {
  readonly root = withAttributes(element("div", "tooltip"), { role: "tooltip", hidden: "" });
  #isPlaced = false;

  describe(scene: Scene, folding: Folding, overlay: Overlay | null, hit: Hit | null, colorBy: string): void {
    const content = hit && hit.part !== "frame" ? contentOf(scene, folding, overlay, hit) : [];
    if (hit && content.length > 1) content.splice(1, 0, tensorUnder(scene, folding, hit, colorBy));
    fill(this.root, content);
    this.root.hidden = !content.length;
    this.#isPlaced = false;
  }

  /** Near the pointer, where it hides the fewest boxes. It stays there while it tells of the same thing. */
  place(pointer: Point, scene: Scene, camera: Camera, room: Rect): void {
    if (this.root.hidden || this.#isPlaced) return;
    this.#isPlaced = true;
    this.root.style.maxHeight = `${room.height - 8}px`;
    const size = { width: this.root.offsetWidth, height: this.root.offsetHeight };
    const inRoom = <Placed extends Point>(it: Placed) => ({ ...it, x: it.x - room.x, y: it.y - room.y });
    const { x, y } = clearSpot(size, inRoom(pointer), room, solidsIn(scene, camera, room).map(inRoom));
    this.root.style.translate = `${Math.round(x + room.x)}px ${Math.round(y + room.y)}px`;
  }
}

function heading(title: string, aside: string): Content {
  return element(
    "div",
    "heading",
    element("b", "", shorten(title, LONGEST_CELL)),
    " ",
    element("span", "muted", shorten(aside, LONGEST_CELL)),
  );
}

function rowsOf(...sections: string[][][]): Content {
  const capped = sections.flatMap((rows) =>
    rows.length > MOST_ROWS + 1 ? [...rows.slice(0, MOST_ROWS), ["…", `${rows.length - MOST_ROWS} more`]] : rows,
  );
  return table(capped.map((row) => row.map((cell) => shorten(cell, LONGEST_CELL))));
}

const hint = (text: string) => element("div", "hint", text);

function contentOf(scene: Scene, folding: Folding, overlay: Overlay | null, hit: Hit): Content[] {
  const { model } = folding;
  if (hit.part === "wire") return ofValues(folding, scene.nets[hit.net].values, scene.wires[hit.wire].isBack);
  const box = scene.boxes[hit.box];
  if (hit.part === "previous" || hit.part === "next") return [];
  if (hit.part === "beside")
    return [element("div", "", calloutsOf(scene, hit.box).length ? "Close the callout" : "Open beside")];
  if (hit.part === "chip") {
    const hidden = folding.foldedBehind([box.node]);
    const isOpen = scene.revealed.includes(model.id(box.node));
    return [
      heading(counted(hidden.length, "folded operator"), "no input data passes through"),
      element("div", "", tally(model, hidden, 12)),
      hint(isOpen ? "Click to fold" : "Click to reveal"),
    ];
  }
  if (!box.key)
    return [
      ...ofNode(scene, folding, box.node, overlay),
      box.callee !== null && hint("Double-click to open the function"),
    ];
  return [
    heading(
      box.title,
      box.isStack || box.node >= 0 ? box.suffix : `${box.suffix} ${box.key === box.title ? "" : box.key}`,
    ),
    rowsOf(
      box.node >= 0 ? [...changeRows(model, box.node), ...model.form(box.node).attrs] : [],
      remarksOf(model).rows(heldBy(scene, hit.box)),
      contentRows(folding, nodesOfBox(scene, hit.box)),
      seriesRows(folding, heldBy(scene, hit.box), overlay),
    ),
    hint(box.shape === "frame" ? "Double-click to close" : "Double-click to open"),
  ];
}

/** An operand with no type has only its number to tell. */
const isInformative = ([, dtype, shape]: string[]) => dtype || shape !== "?";

function ofNode(scene: Scene, folding: Folding, node: number, overlay: Overlay | null): Content[] {
  const { model } = folding;
  const { op, kind, inputNames, outputNames, attrs } = model.form(node);
  const inputs = model.operands(node).map((value, slot) => {
    const role = inputNames[slot] || `in${slot}`;
    if (value < 0) return [role, "omitted"];
    const [dtype, shape] = typeCells(model, value);
    const { literal, params } = model.form(model.producer[folding.source(value)]);
    return [role, dtype, literal && !params ? `${shape} = ${literal}` : shape];
  });
  const outputs = model
    .outputs(node)
    .map((value, slot) => [`→ ${outputNames[slot] || `out${slot}`}`, ...typeCells(model, value)]);
  const source = sourceText(model, node);
  const line = model.span(node)?.[2];
  return [
    heading(op || kind, ownName(model, node)),
    rowsOf(
      changeRows(model, node),
      remarksOf(model).rows([node]),
      inputs.filter(isInformative),
      outputs.filter(isInformative),
      uniformRows(model.form(node)),
      attrs,
      seriesRows(folding, countedWith(scene, folding, node), overlay),
      source ? [["source", source]] : [],
    ),
    line && element("code", "", shorten(line, LONGEST_CELL)),
  ];
}

function ofValues(folding: Folding, values: number[], isBack: boolean): Content[] {
  const { model } = folding;
  if (values.length > 1) {
    return [
      heading(counted(values.length, "value"), ""),
      rowsOf(values.map((value) => [model.valueName(value), typeText(model, value)])),
    ];
  }
  const [value] = values;
  const rows = [
    ["from", nodeTitle(model, model.producer[value])],
    ["to", tally(model, folding.users(value), 6)],
    ["quantized", model.page.quantization[value]],
    ["note", model.page.valueCaptions[value]],
  ];
  return [
    heading(model.valueName(value) || "value", typeText(model, value)),
    rowsOf(
      rows.filter(([, text]) => text),
      valueRows(folding, value),
    ),
    isBack && hint("A back edge: it closes a cycle"),
  ];
}
