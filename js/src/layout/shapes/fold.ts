// Folds a level into a U: one arm flows down, the next flows up beside it, and the skips run level between them.
// What follows the last skip may go down again as a third arm, which also leads to a frame's exits.

import { FRAME, type Level, type LevelLayout, type SideExit } from "../level";
import { BOX_GAP, BOX_LINE_GAP, LINE_GAP, TIGHT_PORT_GAP, TRACK_GAP } from "../spacing";
import { Arm, type ArmPlan, type End } from "./arm";
import type { Leeway } from "./leeway";
import { type Division, DOWN, findWidelyUsed, TAIL, UP } from "./nesting";
import { attachRungs, crossGutter, levelRungs } from "./rungs";
import { Extent, finish, outputOf, type Spot } from "./sketch";

/** An edge's stretch within one arm. */
interface Leg {
  part: number;
  edge: number;
}

/** Null if no skip would run between the arms. */
export function fold(level: Level, leeway: Leeway, { parts, turn }: Division): LevelLayout | null {
  const skips = findSkips(level, parts, turn);
  if (!skips.length) return null;
  const { plans, legs } = planArms(level, parts, new Set(skips));
  plans[UP].overhang = leeway.overhang;
  const { arm: up, between } = layOutWayUp(level, plans[UP], skips);
  const arms = [new Arm(level, plans[DOWN]), up, new Arm(level, plans[TAIL])];
  const [down, , tail] = arms;

  const rungs = attachRungs(level, leeway, skips, arms, between);
  levelRungs(rungs, arms);
  // A skip's label starts beyond its box and beyond all lines of the way down.
  const lines = new Extent();
  for (const { x } of down.sketch.paths.flat()) lines.addX(x);
  const sideExits = new Map<number, SideExit>();
  let gutterX = down.extent.right + LINE_GAP;
  for (const { edge } of rungs.filter(({ start }) => start.isAtSide)) {
    const box = level.sourceBox[edge];
    const { x } = down.cornerOf(box);
    const labelOffset = Math.max(level.width[box], lines.right - x) + BOX_GAP;
    sideExits.set(box, { port: level.sourcePort[edge], labelOffset });
    gutterX = Math.max(gutterX, x + labelOffset + leeway.labelRoom[box] + LINE_GAP);
  }
  const gutter = crossGutter(rungs, gutterX);
  up.move(gutterX + gutter.width + BOX_LINE_GAP - up.extent.left, 0);
  const [top, bottom] = [up.extent.top, Math.max(down.extent.bottom, up.extent.bottom)];
  if (plans[TAIL].boxes.length || plans[TAIL].exits)
    tail.move(up.extent.right + BOX_GAP - tail.extent.left, top - tail.extent.top);

  // The rightmost line takes the innermost way round a turn.
  const turnY = (part: number, { x }: Spot) => {
    const lane = arms[part].sketch.exits.filter((exit) => exit.x > x + 1).length * TRACK_GAP;
    return part === DOWN ? bottom + lane : top - lane;
  };
  const paths = legs.map((own) =>
    own.reduce((path: Spot[], { part, edge }) => {
      const [last, next] = [path[path.length - 1], arms[part].sketch.paths[edge]];
      const bend = last ? [last, next[0]].map(({ x }) => ({ x, y: turnY(part - 1, last) })) : [];
      return path.concat(bend, next);
    }, []),
  );
  rungs.forEach(({ edge, start, end }, at) => {
    paths[edge] = [...start.path, ...gutter.corners[at], ...end.path];
  });

  const corners = parts.map((part, box) => {
    const { x, y } = arms[part].cornerOf(box);
    return { x, y: part === UP ? y - level.height[box] - leeway.overhang[box] : y };
  });
  level.targetBox.forEach((box, edge) => {
    const [before, last] = paths[edge].slice(-2);
    if (parts[box] === UP && before.y > last.y + 1) paths[edge].push({ x: last.x, y: last.y - leeway.overhang[box] });
  });

  const content = new Extent();
  for (const arm of arms) arm.addBoxesTo(content);
  const layout = finish(level, { corners, paths, entries: down.sketch.entries, exits: tail.sketch.exits }, content);
  return { ...layout, shape: "u", isTurned: Uint8Array.from(parts, (part) => +(part === UP)), sideExits };
}

/** The edges that go straight across. The rest of those between the arms go round the bottom. */
function findSkips(level: Level, parts: number[], turn: number): number[] {
  const { sourceBox, targetBox } = level;
  const edges = [...sourceBox.keys()];
  const isWidelyUsed = findWidelyUsed(level);
  return edges.filter(
    (edge) =>
      parts[sourceBox[edge]] === DOWN &&
      parts[targetBox[edge]] === UP &&
      sourceBox[edge] !== turn &&
      !isWidelyUsed[edge],
  );
}

/** Cuts each edge but the skips into legs. A value passes from one arm to the next once, whatever uses it. */
function planArms(level: Level, parts: number[], skips: Set<number>): { plans: ArmPlan[]; legs: Leg[][] } {
  const plans = [DOWN, UP, TAIL].map(
    (part): ArmPlan => ({
      boxes: [...parts.keys()].filter((box) => parts[box] === part),
      edges: [],
      isArm: part !== TAIL,
      entries: part === DOWN ? (level.frame?.entries ?? 0) : 0,
      exits: part === TAIL ? (level.frame?.exits ?? 0) : 0,
    }),
  );
  const passages = plans.map(() => new Map<number, End & Leg>());
  const legs = Array.from(level.sourceBox, (box, edge) => {
    if (skips.has(edge)) return [];
    const target = { box: level.targetBox[edge], port: level.targetPort[edge] };
    const [value, last] = [outputOf(level, edge), parts[target.box] ?? TAIL];
    const own: Leg[] = [];
    let source: End = { box, port: level.sourcePort[edge] };
    for (let part = parts[box] ?? DOWN; part < last; part++) {
      if (!passages[part].has(value)) {
        const exit = { box: FRAME, port: plans[part].exits++ };
        plans[part + 1].entries++;
        passages[part].set(value, { ...exit, part, edge: plans[part].edges.push({ source, target: exit }) - 1 });
      }
      const passage = passages[part].get(value) as End & Leg;
      own.push(passage);
      source = passage;
    }
    return [...own, { part: last, edge: plans[last].edges.push({ source, target }) - 1 }];
  });
  return { plans, legs };
}

/** A skip enters its box from the side if it can. That shows only in the layout, which those that cannot then change. */
function layOutWayUp(level: Level, plan: ArmPlan, skips: number[]): { arm: Arm; between: Map<number, number> } {
  const between = new Map<number, number>();
  for (;;) {
    const arm = new Arm(level, plan);
    const blocked = skips.filter((edge) => {
      const box = level.targetBox[edge];
      const room = level.isJunction?.[box] ? 1 : level.height[box] / TIGHT_PORT_GAP;
      const count = skips.filter((other) => level.targetBox[other] === box).length;
      return !between.has(edge) && (count > room || !arm.isOpenTo("left", box));
    });
    if (!blocked.length) return { arm, between };
    for (const edge of blocked) {
      const target = { box: level.targetBox[edge], port: level.targetPort[edge] };
      between.set(edge, plan.edges.push({ source: null, target }) - 1);
    }
  }
}
