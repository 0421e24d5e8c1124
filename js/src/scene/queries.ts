// Questions about a scene: what lies at a point, and which boxes and nodes stand for each other.

import { groupBy, range } from "../graph/collections";
import { FRAME_HEADER, ICON_ROOM } from "./faces";
import { headerPartAt } from "./headers";
import { type Box, contains, DRAWN, inflated, overlaps, type Point, type Rect, type Scene } from "./scene";

export type Hit =
  | { part: "box" | "toggle" | "beside" | "previous" | "next" | "chip" | "frame"; box: number }
  | { part: "wire"; net: number; wire: number };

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
      const hit: Hit = { part: partAt(box, point), box: index };
      if (box.shape === "frame" && (hit.part === "box" || hit.part === "frame")) frame = hit;
      else solid = hit;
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

function partAt(box: Box, point: Point): Exclude<Hit["part"], "wire"> {
  if (box.callout) return headerPartAt(box, box.callout, point);
  if (box.shape === "frame" && point.y >= box.y + FRAME_HEADER) return "frame";
  if (box.key && point.x < box.x + ICON_ROOM) return "toggle";
  return box.shape === "group" && point.x > box.x + box.width - ICON_ROOM ? "beside" : "box";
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

/** The box that a box is part of: its frame, or a callout's anchor. */
export function outerOf(scene: Scene, index: number): number {
  return scene.boxes[index].callout?.anchor ?? scene.boxes[index].parent;
}

/** The callouts that explain a box or a box in it, and theirs in turn. */
export function calloutsUnder(scene: Scene, index: number): number[] {
  const found = [index];
  for (const panel of scene.panels) {
    const anchor = outerOf(scene, panel);
    if (found.some((outer) => anchor >= outer && anchor < scene.boxes[outer].end)) found.push(panel);
  }
  return found.slice(1);
}

/** A box and all that it stands for, in pre-order, with each callout after its anchor. */
export function boxesUnder(scene: Scene, index: number): number[] {
  const byAnchor = groupBy(scene.panels, (panel) => outerOf(scene, panel));
  const found: number[] = [];
  const visit = (first: number) => {
    const end = first ? scene.boxes[first].end : (scene.panels[0] ?? scene.boxes.length);
    for (let at = first; at < end; at++) {
      found.push(at);
      byAnchor.get(at)?.forEach(visit);
    }
  };
  visit(index);
  return found;
}

/** The boxes that are no frames: a box itself, or those in it. Box 0 has those of the callouts too. */
export function leavesUnder(scene: Scene, index: number): number[] {
  const end = index ? scene.boxes[index].end : scene.boxes.length;
  return range(index, end).filter((inner) => scene.boxes[inner].shape !== "frame");
}

/** Every node that is counted with a box, folded ones from other scopes included. */
export function heldBy(scene: Scene, index: number): number[] {
  const isUnder = new Uint8Array(scene.boxes.length);
  for (const outer of [index, ...calloutsUnder(scene, index)]) isUnder.fill(1, outer, scene.boxes[outer].end);
  const nodes = [];
  for (let node = 0; node < scene.boxOf.length; node++) if (isUnder[scene.boxOf[node]]) nodes.push(node);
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

/** The same counts, with each anchor counting what its callouts show too. */
export function withAnchors(scene: Scene, counts: Map<number, number>): Map<number, number> {
  const all = new Map(counts);
  for (const panel of scene.panels.toReversed()) {
    let inside = 0;
    for (let at = panel; at < scene.boxes[panel].end; at++) {
      // An inner anchor's own nodes and its callouts' are both in `all` by now.
      inside += all.get(at) ?? 0;
    }
    const anchor = outerOf(scene, panel);
    if (inside) all.set(anchor, (all.get(anchor) ?? 0) + inside);
  }
  return all;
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
  for (let index = boxes.length - 1; index > 0; index--) if (missing[index]) missing[outerOf(scene, index)] = 1;
  const whole: number[] = [];
  const partial: number[] = [];
  const explained = new Set<number>();
  for (let index = 1; index < boxes.length; ) {
    if (explained.has(index)) {
      index = boxes[index].end;
      continue;
    }
    const isWhole =
      !missing[index] || (boxes[index].key !== "" && selected.has(boxes[index].node) && touched.has(index));
    if (isWhole) for (const panel of calloutsUnder(scene, index)) explained.add(panel);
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
  for (let at = holder; at > 0; at = outerOf(scene, at)) {
    const { key, callout } = scene.boxes[at];
    // A group that is open beside has two boxes.
    if (key === box.key && (!callout || box.callout || scene.boxes[callout.anchor].key !== key)) return at;
  }
  return holder;
}
