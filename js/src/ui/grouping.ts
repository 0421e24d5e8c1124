// What the details panel says of groups and plumbing.

import { type Folding, Plumbing } from "../graph/folding";
import type { Model } from "../graph/model";
import { type Box, DRAWN, type Scene } from "../scene/scene";

/** Whether the file named a box's group or it was found, and how a stack's members compare. */
export function originOf(model: Model, box: Box): string {
  const { groups, labels, stacks } = model.page;
  const around = box.firstNode < 0 ? [] : model.groupsAround(box.firstNode).map((number) => groups[number]);
  const own = around.find((group) => group.id === box.key);
  const member = around.find((group, depth) => group.stack !== undefined && depth >= box.scopeDepth);
  const group = own ?? (box.isStack ? member : undefined);
  if (!group || (group.kind !== "scope" && group.kind !== "block")) return "";
  const isRecognised = Boolean(labels[group.label].title);
  const origin =
    group.kind === "block"
      ? "Found in the graph; the file does not name it."
      : `Named by the file${isRecognised ? "; what it does was found in the graph" : ""}.`;
  return own || group.stack === undefined ? origin : `${origin} Its members: ${stacks[group.stack].likeness}.`;
}

/** Those of `nodes` that have a box, and plumbing with none right before or after them. */
export function besidePlumbing(scene: Scene, folding: Folding, nodes: number[]): number[] {
  const isDrawn = (node: number) => scene.sharedDepth[node] === DRAWN;
  const isLeftOut = (node: number) => folding.plumbing[node] !== Plumbing.None && !isDrawn(node);
  const isCheck = (node: number) => folding.plumbing[node] === Plumbing.Checking && !isDrawn(node);
  return nodes.filter(
    (node) => isDrawn(node) && (folding.predecessors(node).some(isLeftOut) || folding.successors(node).some(isCheck)),
  );
}
