// Pictures of tensors that are pinned into boxes.

import type { Pin, WireTensor } from "../graph/tensor-wire";
import type { Coloring } from "./coloring";
import { NEUTRAL } from "./colors";
import type { Size } from "./scene";
import type { Sheet } from "./sheet";

export const TILE_GAP = 3;
export const CLASS_ROW = 15;
export const PINNED_CLASSES = 3;
const TILE = 34;
const HEAD_TILE = 42;
const IMAGE = 76;
const MOST_MAPS = 5;
const WIDTH = 150;

export interface Tiling {
  count: number;
  across: number;
  tile: Size;
}

/** A lone matrix is drawn larger. A long thin one is kept from becoming a line. */
export function tilingOf({ picture }: WireTensor): Tiling | null {
  if (!picture) return null;
  const { kind, planes, rows, columns } = picture;
  const count = kind === "image" ? 1 : Math.min(planes.length, kind === "heads" ? 16 : MOST_MAPS);
  const side = count === 1 ? IMAGE : kind === "heads" ? HEAD_TILE : TILE;
  const aspect = Math.max(0.5, Math.min(2, columns / rows));
  const tile = { width: Math.round(side * Math.min(1, aspect)), height: Math.round(side / Math.max(1, aspect)) };
  return { count, across: count <= 6 ? count : count === 12 ? 6 : Math.ceil(count / Math.ceil(count / 5)), tile };
}

function sizeOfPicture(tensor: WireTensor): Size {
  const tiling = tilingOf(tensor);
  if (!tiling) return { width: WIDTH, height: tensor.top?.length ? PINNED_CLASSES * CLASS_ROW : 26 };
  const { count, across, tile } = tiling;
  return {
    width: across * (tile.width + TILE_GAP) - TILE_GAP,
    height: Math.ceil(count / across) * (tile.height + TILE_GAP) - TILE_GAP,
  };
}

/** A picture takes the place of a box's chart. Of several in one box, the last is shown. */
export function withPins(coloring: Coloring, sheet: Sheet, pins: Pin[]): Coloring {
  const { model } = sheet.subgraph;
  for (const pin of pins) {
    const tensor = model.page.tensors?.list[pin.tensor];
    const [node, from] = model.nodesOf([pin.node, pin.from]);
    const holders = sheet.items
      .filter((item) => !item.isOpen && sheet.held[item.index].includes(node))
      .sort((a, b) => sheet.held[a.index].length - sheet.held[b.index].length);
    const [smallest] = holders;
    // A stack holds the group too, but is not the group.
    const item = holders.find((it) => it.members.length === 1 && sheet.held[it.index].includes(from)) ?? smallest;
    if (!tensor || !item) continue;
    const tint = coloring.tints.get(item.index) ?? { color: NEUTRAL, isSolid: false };
    coloring.tints.set(item.index, { ...tint, chart: { kind: "tensor", tensor, ...sizeOfPicture(tensor) } });
  }
  return coloring;
}
