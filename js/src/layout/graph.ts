// A level as one graph. Its nodes are the frame's entries, the boxes, then the exits: a topological order.
// Entries and exits are nodes of no size, so that the later passes need not know of the frame.

import { FRAME, type Level } from "./level";
import { groupBy, type Lists } from "./lists";

export interface Graph {
  nodeCount: number;
  firstBox: number;
  firstExit: number;
  width: Float64Array;
  height: Float64Array;
  marginRight: Float64Array;
  marginBottom: Float64Array;
  isJunction: Float64Array;
  valueCount: number;
  isArm: boolean;

  // Per edge.
  source: Int32Array;
  target: Int32Array;
  value: Int32Array;
  sourceOffset: Float64Array;
  /** NaN where the layout chooses. */
  targetOffset: Float64Array;
  /** Ascends from left to right among a node's inputs; equal where any order will do. */
  portOrder: Float64Array;
  isBroadcast: Uint8Array;

  /** Edges by node. */
  incoming: Lists;
  outgoing: Lists;
}

export function buildGraph(level: Level): Graph {
  const boxCount = level.width.length;
  const edgeCount = level.sourceBox.length;
  const firstBox = level.frame?.entries ?? 0;
  const firstExit = firstBox + boxCount;
  const nodeCount = firstExit + (level.frame?.exits ?? 0);
  const perNode = (perBox: ArrayLike<number>) => {
    const sizes = new Float64Array(nodeCount);
    sizes.set(perBox, firstBox);
    return sizes;
  };

  const entriesInto = new Int32Array(boxCount);
  for (let edge = 0; edge < edgeCount; edge++)
    if (level.sourceBox[edge] === FRAME) entriesInto[level.targetBox[edge]]++;

  const source = new Int32Array(edgeCount);
  const target = new Int32Array(edgeCount);
  const value = new Int32Array(edgeCount);
  const sourceOffset = new Float64Array(edgeCount);
  const targetOffset = new Float64Array(edgeCount);
  const portOrder = new Float64Array(edgeCount);
  for (let edge = 0; edge < edgeCount; edge++) {
    const from = level.sourceBox[edge];
    const to = level.targetBox[edge];
    if (from === FRAME) {
      source[edge] = value[edge] = level.sourcePort[edge];
    } else {
      const output = level.firstOutput[from] + level.sourcePort[edge];
      source[edge] = firstBox + from;
      value[edge] = firstBox + output;
      sourceOffset[edge] = level.outputOffset[output];
    }
    if (to === FRAME) {
      target[edge] = firstExit + level.targetPort[edge];
    } else {
      const offset = level.inputOffset[level.firstInput[to] + level.targetPort[edge]];
      target[edge] = firstBox + to;
      targetOffset[edge] = offset;
      if (!Number.isNaN(offset)) portOrder[edge] = offset;
      else if (!level.freeInputOrder[to] && !level.isJunction?.[to]) portOrder[edge] = level.targetPort[edge];
      // What comes straight from outside, as an encoder's result does, keeps left, clear of the masks at the right.
      else if (from === FRAME && level.firstInput[to + 1] - level.firstInput[to] > 2 && entriesInto[to] === 1)
        portOrder[edge] = -1;
    }
  }

  return {
    nodeCount,
    firstBox,
    firstExit,
    width: perNode(level.width),
    height: perNode(level.height),
    marginRight: perNode(level.marginRight),
    marginBottom: perNode(level.marginBottom),
    isJunction: perNode(level.isJunction ?? []),
    valueCount: firstBox + level.outputOffset.length,
    isArm: !!level.isArm,
    source,
    target,
    value,
    sourceOffset,
    targetOffset,
    portOrder,
    isBroadcast: level.isBroadcast ?? new Uint8Array(edgeCount),
    incoming: groupBy(target, nodeCount),
    outgoing: groupBy(source, nodeCount),
  };
}
