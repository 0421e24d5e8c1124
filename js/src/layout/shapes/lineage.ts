// What a level's boxes come from and lead to. Boxes are in a topological order.

import { FRAME, type Level } from "../level";

/** Per box, the edges from other boxes. Null if the level has a back edge. */
export function incomingEdges({ width, sourceBox, targetBox }: Level): number[][] | null {
  const incoming = Array.from(width, (): number[] => []);
  for (const [edge, target] of targetBox.entries()) {
    if (target === FRAME || sourceBox[edge] === FRAME) continue;
    if (sourceBox[edge] >= target) return null;
    incoming[target].push(edge);
  }
  return incoming;
}

/** `sources` lists the boxes that feed each box. The starts are included. */
export function descendants(sources: number[][], isStart: (box: number) => boolean): boolean[] {
  const found: boolean[] = [];
  for (const [box, from] of sources.entries()) found[box] = isStart(box) || from.some((source) => found[source]);
  return found;
}

export function ancestors(sources: number[][], isStart: (box: number) => boolean): boolean[] {
  const found = sources.map((_, box) => isStart(box));
  for (let box = sources.length - 1; box >= 0; box--)
    if (found[box]) for (const from of sources[box]) found[from] = true;
  return found;
}
