// Gives each row and track its y. Boxes hang from the top of their row; horizontal lines run only between rows.

import type { Graph } from "./graph";
import type { Layers } from "./layers";
import type { Level } from "./level";
import { LEAD_IN, LEAD_OUT, TRACK_GAP } from "./spacing";

export interface Rows {
  rowY: Float64Array;
  /** Per channel, the y of its first track. */
  trackY: Float64Array;
  height: number;
}

export function stackRows({ frame, rowGap }: Level, graph: Graph, { rowCount, top }: Layers, tracks: number[]): Rows {
  const rowHeight = new Float64Array(rowCount);
  for (let box = graph.firstBox; box < graph.firstExit; box++) {
    rowHeight[top[box]] = Math.max(rowHeight[top[box]], graph.height[box] + graph.marginBottom[box]);
  }

  const last = rowCount - 1;
  const rowY = new Float64Array(rowCount);
  const trackY = new Float64Array(last);
  let y = frame?.padding.top ?? 0;
  for (let channel = 0; channel < last; channel++) {
    const isFirst = channel === 0;
    const isLast = channel === last - 1;
    const leadOut = isFirst ? Math.max(0, frame ? LEAD_OUT - y : 0) : LEAD_OUT;
    const leadIn = isLast ? Math.max(0, frame ? LEAD_IN - frame.padding.bottom : 0) : LEAD_IN;
    let needed = leadOut + (tracks[channel] - 1) * TRACK_GAP + leadIn;
    if (!tracks[channel])
      needed = frame || !(isFirst || isLast) ? Math.max(0, isLast ? leadIn : LEAD_IN - (isFirst ? y : 0)) : 0;
    const gap = isFirst || isLast ? needed : Math.max(needed, rowGap);
    trackY[channel] = y + leadOut + (gap - needed) / 2;
    rowY[channel + 1] = y + gap;
    y += gap + rowHeight[channel + 1];
  }
  y += frame?.padding.bottom ?? 0;

  const height = Math.max(y, frame?.minHeight ?? 0);
  for (let channel = 0; channel < last; channel++) {
    trackY[channel] += (height - y) / 2;
    rowY[channel + 1] += (height - y) / 2;
  }
  rowY[last] = height;
  return { rowY, trackY, height };
}
