// The panel's section on the tensors of a run: any of their matrices, and single elements.

import { clamp } from "../graph/collections";
import { Role } from "../graph/folding";
import { shorten, shortNumber } from "../graph/format";
import type { Matrix, WirePicture, WireTensor } from "../graph/tensor-wire";
import { cellOf, isAttention, tensorsOfNodes } from "../graph/tensors";
import type { Context } from "./context";
import { button, type Content, element, fill, refill, table, withAttributes } from "./dom";
import type { Shown } from "./shown";
import { overview, partName, planeCanvas, tensorCaption } from "./tensor-picture";

const MOST_LABELLED = 26;

/** It remembers its tab and its place, so that the user can go from layer to layer with the same head. */
export class TensorPanel {
  #tab = "";
  #place = { shape: "", at: [] as number[] };

  constructor(private readonly context: Context) {}

  section(shown: Shown, nodes: number[]): Content {
    const { model } = shown;
    const tensors = tensorsOfNodes(shown.folding, nodes);
    if (!tensors.length) return null;
    const plain = tensors.map((tensor) => partName(model, tensor));
    const names = plain.map((name, at) => {
      const before = plain.slice(0, at).filter((other) => other === name).length;
      return before ? `${name} ${before + 1}` : name;
    });
    const root = element("section", "tensor");
    const show = () => {
      const current = Math.max(0, names.indexOf(this.#tab));
      const tabs = names.map((name, at) => {
        const choose = () => {
          this.#tab = name;
          show();
        };
        return withAttributes(button(name, choose), { "aria-pressed": at === current });
      });
      const content = [
        element("div", "tools", element("h4", "", "Values"), this.#pin(shown, nodes, tensors[current])),
        tabs.length > 1 && element("div", "tools", ...tabs),
        ...this.#describe(shown, tensors[current]),
      ];
      refill(root, content, this.context.surface.canvas);
    };
    show();
    return root;
  }

  #pin({ model, folding, state }: Shown, nodes: number[], tensor: WireTensor): Content {
    if (!tensor.picture && !tensor.top?.length && !tensor.histogram?.length) return null;
    const node = model.id(nodes.length === 1 ? nodes[0] : model.producer[tensor.value]);
    const from = model.id(nodes.find((it) => folding.role[it] === Role.Drawn) ?? nodes[0]);
    const isPinned = state._pinned.some((pin) => pin.node === node && pin.tensor === tensor.number);
    const others = state._pinned.filter((pin) => pin.node !== node);
    const toggle = () =>
      this.context.session.change(
        { _pinned: isPinned ? others : [...others, { tensor: tensor.number, node, from }] },
        null,
      );
    return withAttributes(button("Pin", toggle, "button pin"), {
      "aria-pressed": isPinned,
      title: "Show this picture in the box",
    });
  }

  #describe(shown: Shown, tensor: WireTensor): Content[] {
    const { shape } = tensor;
    if (this.#place.shape !== String(shape)) this.#place = { shape: String(shape), at: shape.map(() => 0) };
    const explorer =
      shape.length && !shape.includes(0) ? new Explorer(this.context, shown, tensor, this.#place.at) : null;
    return [
      tensorCaption(shown.model, tensor),
      overview(tensor, (index) => explorer?.go({ [planeAxis(tensor)]: index })),
      tensor.picture && tensor.histogram && overview({ ...tensor, picture: undefined }),
      table(tensor.facts),
      explorer?.root,
    ];
  }
}

/** The last axis that is not a matrix's own, or -1. */
const planeAxis = ({ shape, axes }: WireTensor) => shape.map((_, axis) => axes.includes(axis)).lastIndexOf(false);

function axisName(tensor: WireTensor, axis: number): string {
  const { axes, shape, picture } = tensor;
  const names = isAttention(tensor) ? ["query", "key", "head"] : picture ? ["row", "column", "channel"] : [];
  if (names.length && axes.includes(axis)) return names[axes.indexOf(axis)];
  if (names.length && axis === planeAxis(tensor) && (shape.length > 3 || isAttention(tensor))) return names[2];
  return names.length && axis === 0 ? "batch" : `axis ${axis}`;
}

/** Shows the matrix through one element. With no kernel, it has the small pictures that came with the page. */
class Explorer {
  readonly root = element("div", "explorer");
  readonly #figure = element("div", "matrix");
  readonly #cursor = element("i", "cursor");
  readonly #reading = withAttributes(element("p", ""), { role: "status" });
  readonly #inputs: HTMLInputElement[];
  #isWaiting = false;

  constructor(
    private readonly context: Context,
    private readonly shown: Shown,
    private readonly tensor: WireTensor,
    private readonly at: number[],
  ) {
    this.#inputs = tensor.shape.map((size, axis) => {
      const input = withAttributes(element("input", ""), { type: "number", min: 0, max: size - 1 });
      input.addEventListener("input", () => input.value && this.go({ [axis]: Math.round(Number(input.value)) }));
      return withAttributes(input, { "aria-label": axisName(tensor, axis) });
    });
    const steppers = this.#inputs.map(
      (input, axis) =>
        tensor.shape[axis] > 1 && element("label", "", element("span", "muted", axisName(tensor, axis)), input),
    );
    fill(this.root, [element("div", "axes", ...steppers), this.#reading, this.#figure]);
    this.go({});
  }

  go(changes: Record<number, number>): void {
    const { shape, advice } = this.tensor;
    shape.forEach((size, axis) => {
      this.at[axis] = clamp(changes[axis] ?? this.at[axis], 0, size - 1);
      this.#inputs[axis].value = String(this.at[axis]);
    });
    if (advice) this.#showStored(advice);
    else this.#ask();
  }

  /** One question at a time, so that holding an arrow key does not queue up hundreds. */
  #ask(): void {
    if (this.#isWaiting) return;
    this.#isWaiting = true;
    const asked = [...this.at];
    if (!this.#figure.childElementCount) this.#showStored("");
    this.context.session.host.matrix(this.shown.scene.page, this.tensor.number, asked, (answer: Matrix | string) => {
      this.#isWaiting = false;
      if (String(asked) !== String(this.at)) this.#ask();
      else if (typeof answer === "string") this.#showStored(answer);
      else this.#show(answer.picture, 0, `= ${answer.element}`, "");
    });
  }

  #showStored(reason: string): void {
    const { picture, axes } = this.tensor;
    const own = planeAxis(this.tensor);
    const isFirst = this.at.every((index, axis) => !index || axis === own || axes.includes(axis));
    const plane = isFirst && picture ? picture.planes.findIndex(({ index }) => index === (this.at[own] ?? 0)) : -1;
    if (!picture || plane < 0) {
      this.#show(undefined, 0, "", reason);
      return;
    }
    const [row, column] = [picture.rows, picture.columns].map((cells, side) =>
      Math.floor((this.at[axes[side]] * cells) / this.tensor.shape[axes[side]]),
    );
    const { low, high } = picture.planes[plane];
    const cell = cellOf(picture.planes[plane], row * picture.columns + column);
    const rough = typeof cell === "number" ? shortNumber(Number((low + cell * (high - low)).toPrecision(2))) : "";
    const reading = rough ? `≈ ${rough}${picture.isExact ? "" : " around there"}` : "is masked or not finite";
    this.#show(picture, plane, reading, reason);
  }

  #show(picture: WirePicture | undefined, plane: number, reading: string, note: string): void {
    const { shape, axes } = this.tensor;
    const tokens = this.shown.model.page.tensors?.tokens ?? [];
    const isByToken = (axis: number) => axis >= 0 && shape[axis] === tokens.length && tokens.length > 1;
    const words = axes.filter(isByToken).map((axis) => tokens[this.at[axis]]);
    fill(this.#reading, [
      reading && element("b", "", `[${this.at.join(", ")}] ${reading}`),
      reading && words.length > 0 && ` ${words.join(" → ")}`,
      note && element("div", "muted", note),
    ]);
    if (!picture) {
      fill(this.#figure, []);
      return;
    }
    const [rows, columns] = axes.map((axis) => shape[axis] ?? 1);
    const [row, column] = axes.map((axis) => this.at[axis] ?? 0);
    Object.assign(this.#cursor.style, {
      left: `${(100 * (column + 0.5)) / columns}%`,
      top: `${(100 * (row + 0.5)) / rows}%`,
      width: `${100 / columns}%`,
      height: `${100 / rows}%`,
    });
    const canvas = withAttributes(planeCanvas(picture, plane), { role: "img", "aria-label": "Matrix" });
    canvas.addEventListener("click", ({ offsetX, offsetY }) =>
      this.go({
        [axes[0]]: Math.floor((offsetY / canvas.clientHeight) * rows),
        [axes[1]]: Math.floor((offsetX / canvas.clientWidth) * columns),
      }),
    );
    const labels = (side: number, name: string) =>
      isByToken(axes[side]) &&
      tokens.length <= MOST_LABELLED &&
      element("div", `tokens ${name}`, ...tokens.map((token) => element("span", "token", shorten(token, 9))));
    const { low, high } = picture.planes[plane];
    const scale = low < 0 ? `orange −${shortNumber(high)} … blue ${shortNumber(high)}` : `0 … ${shortNumber(high)}`;
    fill(this.#figure, [
      labels(1, "across"),
      labels(0, "down"),
      element("div", "cells", canvas, this.#cursor),
      picture.kind !== "image" && element("small", "muted", scale),
    ]);
  }
}
