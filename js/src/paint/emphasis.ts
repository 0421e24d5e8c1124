// What stands out in a scene: the selection, the hits of a search, and a trace.

import { range, reach } from "../graph/collections";
import { cutOrder } from "../graph/cuts";
import type { Folding } from "../graph/folding";
import type { State } from "../graph/state";
import { traceStep } from "../graph/tracing";
import { boxesOfSelection, countByBox, wiresAround, withAnchors } from "../scene/queries";
import { DRAWN, type Scene } from "../scene/scene";

export interface Emphasis {
  selected: Set<number>;
  /** Closed boxes that hold something selected. */
  holding: Set<number>;
  litWires: Set<number>;
  /** By box, how many hits it stands for. */
  hits: Map<number, number>;
  /** While tracing, the boxes that are not dimmed. */
  traced: Set<number> | null;
}

/** With more boxes selected than this, lighting their lines would light the whole drawing. */
const MOST_WITH_LIT_WIRES = 12;

export function emphasisOf(scene: Scene, folding: Folding, state: State, hits: number[]): Emphasis {
  const nodes = folding.model.nodesOf(state.selected);
  const { whole, partial } = boxesOfSelection(scene, nodes);
  const emphasis = {
    selected: new Set(whole),
    holding: new Set(partial),
    hits: withAnchors(scene, countByBox(scene, hits)),
  };
  if (!state._trace || !nodes.length) {
    const litWires = whole.length <= MOST_WITH_LIT_WIRES ? wiresAround(scene, emphasis.selected) : [];
    return { ...emphasis, litWires: new Set(litWires), traced: null };
  }

  const direction = state._trace === "upstream" ? "predecessors" : "successors";
  const seeds = nodes.flatMap((node) => [
    node,
    ...folding.model.outputs(node).map((value) => folding.model.producer[folding.source(value)]),
  ]);
  const reached = reach(seeds, (node) => traceStep(folding, node, direction));
  const traced = boxesWith(
    scene,
    [...reached].filter((node) => scene.sharedDepth[node] === DRAWN),
  );
  const isIn = (frame: number, node: number) =>
    scene.boxOf[node] >= frame && scene.boxOf[node] < scene.boxes[frame].end;
  const litWires = new Set<number>();
  scene.wires.forEach(({ net, target }, index) => {
    const { source, values } = scene.nets[net];
    const isOnPath = (value: number) => reached.has(folding.model.producer[value]);
    // A stub of a callout stands for whatever lies beyond it.
    const goesOn = (value: number) =>
      isOnPath(value) && folding.users(value).some((user) => reached.has(user) && !isIn(target, user));
    const isTargetReached = scene.boxes[target]?.callout ? values.some(goesOn) : traced.has(target);
    if (!isTargetReached || !(traced.has(source) || scene.boxes[source].callout) || !values.some(isOnPath)) return;
    for (let at = index; at >= 0; at = scene.wires[at].previous) litWires.add(at);
  });
  return { ...emphasis, litWires, traced };
}

function boxesWith(scene: Scene, nodes: number[]): Set<number> {
  return new Set(withAnchors(scene, countByBox(scene, nodes)).keys());
}

/** The first stage of a cut after `node` stands out, and the lines that leave it are lit. */
export function withCut(emphasis: Emphasis, scene: Scene, folding: Folding, node: number): Emphasis {
  const { model } = folding;
  const order = cutOrder(model);
  const stage = new Set(order.slice(0, order.indexOf(node) + 1));
  const isInStage = (member: number) => stage.has(model.outermostOwner(member));
  const members = range(0, model.size).filter((member) => scene.sharedDepth[member] === DRAWN && isInStage(member));
  const traced = boxesWith(scene, members);
  const leaves = (value: number) =>
    isInStage(model.producer[value]) &&
    model.form(model.producer[value]).kind !== "input" &&
    !folding.users(value).every(isInStage);
  const crossing = scene.nets.filter((net) => net.values.some(leaves));
  return { ...emphasis, traced, litWires: new Set(crossing.flatMap((net) => net.wires)) };
}
