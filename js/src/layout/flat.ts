// Lays out a bare graph: boxes with one output each, in any order, cycles allowed.

import { layoutLevel } from "./index";
import { groupBy, NONE, nones } from "./lists";

/** x, y, width, height. */
export type Box = [number, number, number, number];

export interface FlatGraph {
  /** A list, as an object would reorder numeric ids and lose `__proto__`. Only the sizes are read. */
  boxes: [id: string, box: Box][];
  /** Each box's operands are in the order of its edges here. */
  edges: [source: string, target: string][];
}

/** Boxes and edges are in the graph's order. */
export interface FlatLayout {
  boxes: [id: string, box: Box][];
  edges: [source: string, target: string, points: [number, number][]][];
}

const ROW_GAP = 28;

export function layoutFlat({ boxes, edges }: FlatGraph): FlatLayout {
  const count = boxes.length;
  const indices = new Map<string, number>();
  for (let i = 0; i < count; i++) indices.set(boxes[i][0], i);
  if (indices.size < count) throw new Error("Two boxes have the same id.");
  const indexOf = (id: string) => {
    const index = indices.get(id);
    if (index === undefined) throw new Error(`An edge names ${JSON.stringify(id)}, which is no box.`);
    return index;
  };
  const sources = new Int32Array(edges.map((edge) => indexOf(edge[0])));
  const targets = new Int32Array(edges.map((edge) => indexOf(edge[1])));

  const boxOf = flowOrder(count, sources, targets);
  const width = new Float64Array(count);
  const height = new Float64Array(count);
  for (let i = 0; i < count; i++) {
    width[boxOf[i]] = boxes[i][1][2];
    height[boxOf[i]] = boxes[i][1][3];
  }
  const targetBox = targets.map((i) => boxOf[i]);
  const operands = new Int32Array(count);
  const { x, y, firstPoint, points } = layoutLevel({
    width,
    height,
    marginRight: new Float64Array(count),
    marginBottom: new Float64Array(count),
    freeInputOrder: new Uint8Array(count),
    firstInput: groupBy(targetBox, count).first.subarray(0, count + 1),
    inputOffset: new Float64Array(edges.length).fill(NaN),
    firstOutput: new Int32Array(count + 1).map((_, box) => box),
    outputOffset: width.map((size) => size / 2),
    sourceBox: sources.map((i) => boxOf[i]),
    sourcePort: new Int32Array(edges.length),
    targetBox,
    targetPort: targetBox.map((box) => operands[box]++),
    rowGap: ROW_GAP,
    frame: null,
  });

  return {
    boxes: boxes.map(([id, box], i) => [id, [x[boxOf[i]], y[boxOf[i]], box[2], box[3]]]),
    edges: edges.map((edge, e) => {
      const path: [number, number][] = [];
      for (let p = firstPoint[e]; p < firstPoint[e + 1]; p++) path.push([points[2 * p], points[2 * p + 1]]);
      return [edge[0], edge[1], path];
    }),
  };
}

/** Each node's index in a reverse post-order from the sources, so that only edges that close a cycle go back. */
function flowOrder(count: number, sources: Int32Array, targets: Int32Array): Int32Array {
  const { first, members } = groupBy(sources, count);
  const fed = new Uint8Array(count);
  for (let edge = 0; edge < targets.length; edge++) fed[targets[edge]] = 1;
  const index = nones(count);
  const cursor = nones(count);
  let next = count;
  const visit = (start: number) => {
    const path = [start];
    while (path.length) {
      const node = path[path.length - 1];
      if (cursor[node] === NONE) cursor[node] = first[node + 1];
      if (cursor[node] === first[node]) {
        index[node] = --next;
        path.pop();
      } else {
        const to = targets[members[--cursor[node]]];
        if (cursor[to] === NONE) path.push(to);
      }
    }
  };
  for (let node = count - 1; node >= 0; node--) if (!fed[node]) visit(node);
  for (let node = 0; node < count; node++) if (cursor[node] === NONE) visit(node);
  return index;
}
