// Questions about a scene: what lies at a point, and which boxes and nodes stand for each other.

import { FRAME_HEADER, ICON_ROOM } from "./faces";
import { type Box, contains, DRAWN, inflated, overlaps, type Point, type Rect, type Scene } from "./scene";

export type Hit =
  { part: "box" | "toggle" | "chip" | "frame"; box: number } | { part: "wire"; net: number; wire: number };

/** Visit, outermost first, the boxes that meet `area`. `visit` returns false to skip a frame's inside. */
export function visitBoxes(scene: Scene, area: Rect, visit: (box: Box, index: number) => boolean): void {
  for (let index = 0; index < scene.boxes.length; ) {
    const box = scene.boxes[index];
    index = overlaps(box.reach, area) && visit(box, index) ? index + 1 : box.end;
  }
}

export function hitTest(scene: Scene, point: Point, tolerance: number): Hit | null {
  const area = inflated({ ...point, width: 0, height: 0 }, tolerance);
  let solid: Hit | null = null;
  let wire: Hit | null = null;
  let frame: Hit | null = null;
  visitBoxes(scene, area, (box, index) => {
    if (box.chip && contains(box.chip, point)) solid = { part: "chip", box: index };
    if (index && contains(box, point)) {
      const isOnHeader = box.shape !== "frame" || point.y < box.y + FRAME_HEADER;
      const hit: Hit = { part: box.key && isOnHeader && point.x < box.x + ICON_ROOM ? "toggle" : "box", box: index };
      if (box.shape !== "frame" || hit.part === "toggle") solid = hit;
      else frame = isOnHeader ? hit : { part: "frame", box: index };
    }
    const local = { ...area, x: area.x - box.x, y: area.y - box.y };
    for (let at = box.firstWire; at < box.endWire; at++) {
      const { route, net } = scene.wires[at];
      if (overlaps(route.bounds, local) && touches(route.points, local)) wire = { part: "wire", net, wire: at };
    }
    return true;
  });
  return solid ?? wire ?? frame;
}

function touches(points: number[], area: Rect): boolean {
  for (let at = 0; at + 2 < points.length; at += 2) {
    const [x, y, toX, toY] = [points[at], points[at + 1], points[at + 2], points[at + 3]];
    if (
      overlaps({ x: Math.min(x, toX), y: Math.min(y, toY), width: Math.abs(toX - x), height: Math.abs(toY - y) }, area)
    )
      return true;
  }
  return false;
}

/** Every node that is counted with a box, folded ones from other scopes included. */
export function heldBy(scene: Scene, index: number): number[] {
  const { end } = scene.boxes[index];
  const nodes = [];
  for (let node = 0; node < scene.boxOf.length; node++)
    if (scene.boxOf[node] >= index && scene.boxOf[node] < end) nodes.push(node);
  return nodes;
}

/** The nodes that a box stands for. */
export function nodesOfBox(scene: Scene, index: number): number[] {
  const box = scene.boxes[index];
  return box.key ? heldBy(scene, index).filter((node) => scene.sharedDepth[node] >= box.scopeDepth) : [box.node];
}

/** Per box that is not a frame, how many of `nodes` it holds. */
export function countByBox(scene: Scene, nodes: Iterable<number>): Map<number, number> {
  const counts = new Map<number, number>();
  for (const node of nodes) {
    const box = scene.boxOf[node];
    if (box >= 0) counts.set(box, (counts.get(box) ?? 0) + 1);
  }
  return counts;
}

/** The outermost boxes that are selected whole, and the closed ones that only hold something selected. */
export function boxesOfSelection(scene: Scene, nodes: number[]): { whole: number[]; partial: number[] } {
  if (!nodes.length) return { whole: [], partial: [] };
  const { boxes, boxOf, sharedDepth } = scene;
  const selected = new Set(nodes);
  const missing = new Uint8Array(boxes.length);
  const touched = countByBox(scene, nodes);
  for (let node = 0; node < boxOf.length; node++) {
    if (boxOf[node] >= 0 && sharedDepth[node] === DRAWN && !selected.has(node)) missing[boxOf[node]] = 1;
  }
  for (let index = boxes.length - 1; index > 0; index--) if (missing[index]) missing[boxes[index].parent] = 1;
  const whole: number[] = [];
  const partial: number[] = [];
  for (let index = 1; index < boxes.length; ) {
    const isWhole =
      !missing[index] || (boxes[index].key !== "" && selected.has(boxes[index].node) && touched.has(index));
    if (isWhole) whole.push(index);
    else if (touched.has(index)) partial.push(index);
    index = isWhole ? boxes[index].end : index + 1;
  }
  return { whole, partial };
}

/** The wires that end at these boxes, all the way back to their sources, and those that leave them. */
export function wiresAround(scene: Scene, boxes: Set<number>): number[] {
  const found = new Set<number>();
  if (!boxes.size) return [];
  scene.wires.forEach((wire, index) => {
    if (boxes.has(scene.nets[wire.net].source)) found.add(index);
    else if (boxes.has(wire.target)) for (let at = index; at >= 0; at = scene.wires[at].previous) found.add(at);
  });
  return [...found];
}

/** In `scene`, the box of the same group or node as `box` of another scene, or the box that now hides it. */
export function counterpart(scene: Scene, box: Box): number {
  const holder = scene.boxOf[box.key ? box.firstNode : box.node] ?? -1;
  for (let at = holder; at > 0; at = scene.boxes[at].parent) if (scene.boxes[at].key === box.key) return at;
  return holder;
}
