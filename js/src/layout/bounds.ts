// Finds the drawing's left and right sides.

import type { Graph } from "./graph";
import type { Frame } from "./level";
import type { Net } from "./nets";

/** A wider margin, such as a note, would leave half of the frame empty. */
const WIDEST_BALANCE = 130;

/** `axis` is the x at which the spine starts. */
export function findSides(frame: Frame | null, graph: Graph, x: Float64Array, channels: Net[][], axis: number) {
  let left = x.length ? Infinity : 0;
  let right = x.length ? -Infinity : 0;
  let marginsEnd = right;
  for (let item = 0; item < x.length; item++) {
    const isNode = item < graph.nodeCount;
    const end = x[item] + (isNode ? graph.width[item] : 0);
    left = Math.min(left, x[item]);
    right = Math.max(right, end);
    if (isNode) marginsEnd = Math.max(marginsEnd, end + graph.marginRight[item]);
  }
  for (const nets of channels) for (const net of nets) right = Math.max(right, net.right);
  const centre = (left + right) / 2;
  right = Math.max(right, marginsEnd);
  if (!frame) return { left, width: right - left };

  left -= frame.padding.left;
  right += frame.padding.right;
  for (let entry = 0; entry < graph.firstBox; entry++) left = Math.min(left, x[entry] - frame.titleWidth);
  // What the title or the margins add to one side goes to the other too, as far as that centres the spine.
  right = Math.max(right, 2 * Math.min(centre, axis) - left);
  const balanced = 2 * Math.max(centre, axis) - right;
  if (balanced < left && left - balanced <= WIDEST_BALANCE) left = balanced;
  const width = Math.max(right - left, frame.minWidth);
  return { left: Math.max(right - width, Math.min(left, centre - width / 2)), width };
}
