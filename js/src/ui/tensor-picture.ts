// A tensor as a picture with its figures, for the tooltip and the panel.

import type { Folding } from "../graph/folding";
import { shorten } from "../graph/format";
import type { Model } from "../graph/model";
import type { WirePicture, WireTensor } from "../graph/tensor-wire";
import { PART_BY_SERIES, tensorsOfNodes, tensorsOfValue } from "../graph/tensors";
import { cellColor, shareText } from "../paint/tensor";
import { type Hit, nodesOfBox } from "../scene/queries";
import type { Scene } from "../scene/scene";
import { type Content, element, table, withAttributes } from "./dom";

const MOST_TOKENS = 40;

/** One pixel for each cell. The style sheet scales it up. */
export function planeCanvas(picture: WirePicture, plane: number): HTMLCanvasElement {
  const { rows, columns } = picture;
  const canvas = withAttributes(element("canvas", "plane"), { width: columns, height: rows });
  canvas.style.aspectRatio = String(Math.max(0.5, Math.min(rows === 1 ? 12 : 3, columns / rows)));
  const image = new ImageData(columns, rows);
  const pixels = new DataView(image.data.buffer);
  const known = new Map<string, number>();
  for (let at = 0; at < rows * columns; at++) {
    const code = picture.kind === "image" ? String(at) : picture.planes[plane].cells[at];
    if (!known.has(code)) known.set(code, Number.parseInt(`${cellColor(picture, plane, at).slice(1)}ff`, 16));
    pixels.setUint32(4 * at, known.get(code) as number);
  }
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}

/** What a tensor is to the box that shows it. */
export function partName(model: Model, tensor: WireTensor): string {
  const producer = model.producer[tensor.value];
  const { kind, role } = model.form(producer);
  const own = kind === "constant" ? role || shorten(model.name(producer).split(/[./]/).pop() as string, 14) : "";
  if (tensor.part === "attention" || (tensor.part === "value" && tensor.picture?.kind === "heads")) return "attention";
  if (tensor.part === "value") return own || (kind === "input" ? "input" : "output");
  return `${own} ${tensor.part}`.trim();
}

function captionOf({ picture, top, topOf, shape }: WireTensor): string {
  const item = shape.length > 3 && shape[0] > 1 ? ", first of the batch" : "";
  if (!picture) return top?.length ? `top ${top.length} ${topOf}` : "";
  if (picture.kind === "image") return `as an image${item}`;
  const noun = picture.kind === "heads" ? "heads" : shape.length > 3 ? "channels" : "matrices";
  const { planes, total } = picture;
  return total === 1 ? "" : `${planes.length < total ? `${planes.length} of ` : ""}${total} ${noun}${item}`;
}

/** With `onPlane`, each tile is a button. */
export function overview(tensor: WireTensor, onPlane?: (index: number) => void): Content {
  const { picture, top, histogram } = tensor;
  const labelled = (label: string, made: HTMLElement) => withAttributes(made, { role: "img", "aria-label": label });
  if (picture?.kind === "image") return labelled("Image", element("div", "tiles image", planeCanvas(picture, 0)));
  if (picture) {
    const tiles = picture.planes.map(({ index }, plane) => {
      const number = picture.total > 1 && element("small", "muted", String(index));
      const tile = element(onPlane ? "button" : "div", "", planeCanvas(picture, plane), number);
      if (onPlane) tile.addEventListener("click", () => onPlane(index));
      return tile;
    });
    const grid = element("div", "tiles", ...tiles);
    grid.style.gridTemplateColumns = `repeat(${tiles.length === 12 ? 6 : Math.min(4, tiles.length)}, minmax(0, 150px))`;
    const label = picture.kind === "heads" ? "Attention by head" : "Feature maps";
    return withAttributes(grid, { role: onPlane ? "group" : "img", "aria-label": label });
  }
  if (top?.length) {
    const rows = top.map(({ label, share, score }) => {
      const row = element(
        "div",
        "",
        element("span", "class", label),
        element("span", "muted", score),
        shareText(share),
      );
      row.style.backgroundSize = `${100 * share}% 100%`;
      return row;
    });
    return element("div", "classes", ...rows);
  }
  const bars = (histogram ?? []).map((height) => {
    const bar = element("i", "");
    bar.style.height = height ? `max(1px, ${height}%)` : "0";
    return bar;
  });
  return bars.length > 0 && labelled("Histogram", element("div", "histogram", ...bars));
}

export function tensorCaption(model: Model, tensor: WireTensor): Content {
  const words = [partName(model, tensor), tensor.shape.join("×"), captionOf(tensor).trim()];
  return element("div", "muted", words.filter(Boolean).join(" · "));
}

function tensorsAt(scene: Scene, folding: Folding, hit: Hit): WireTensor[] {
  if (hit.part === "wire") {
    const { values } = scene.nets[hit.net];
    const tensors = values.length === 1 ? tensorsOfValue(folding.model, values[0]) : [];
    return tensors.filter(({ part }) => part !== "attention");
  }
  if (hit.part === "chip") return [];
  const { key, node } = scene.boxes[hit.box];
  return tensorsOfNodes(folding, key ? nodesOfBox(scene, hit.box) : [node]);
}

/** For the tooltip. Fused attention has no figures of its own, so the result's follow. */
export function tensorUnder(scene: Scene, folding: Folding, hit: Hit, colorBy: string): Content {
  const { model } = folding;
  const tensors = model.page.tensors ? tensorsAt(scene, folding, hit) : [];
  const tensor = tensors.find(({ part }) => part === PART_BY_SERIES[colorBy]) ?? tensors[0];
  if (!tensor) return null;
  const result = tensor.facts.length ? null : tensors.find(({ facts }) => facts.length);
  const tokens = model.page.tensors?.tokens ?? [];
  const isByToken = tensor.picture?.kind === "heads" && tensor.shape.at(-1) === tokens.length;
  return element(
    "div",
    "tensor",
    tensorCaption(model, tensor),
    overview(tensor),
    isByToken && element("div", "muted", shorten(tokens.slice(0, MOST_TOKENS).join(" "), 160)),
    result && tensorCaption(model, result),
    table((result ?? tensor).facts),
  );
}
