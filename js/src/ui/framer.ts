// Where the camera goes. It has one rule: what the reader was looking at stays in view.
// That is what they act on, else the selection if it is in sight, else the box in the middle.

import { clamp } from "../graph/collections";
import { remarksOf } from "../graph/remarks";
import {
  type Camera,
  firstView,
  fitting,
  fittingScale,
  LEGIBLE_SCALE,
  pinning,
  toScene,
  toScreen,
  visibleArea,
} from "../scene/camera";
import { counterpart, leavesUnder, visitBoxes } from "../scene/queries";
import { type Box, boundsOf, centreOf, contains, type Point, type Rect, type Scene } from "../scene/scene";
import { intersection, isInSight, isWithin, mostCentral, showing, showingWhole } from "../scene/sight";
import { areaOf, aroundSelection, boxesOfNodes, centredOn, chosenBoxes, presenting } from "./framings";
import type { Lens } from "./lens";
import type { Session } from "./session";
import type { Acted, Intent, Shown } from "./shown";

/** A point this near to a box's left edge is on its triangle. */
const HANDLE_WIDTH = 24;
const MOST_ANIMATED = 600;
const DOUBLE_CLICK_MILLISECONDS = 350;
/** With less than this on the screen, the reader is elsewhere on the page. */
const LEAST_WATCHED = 120;

/** What the reader is looking at. */
export interface Gaze {
  box: Box;
  /** The node by which it is found again: in a closed group, one that is selected if there is one. */
  node: number;
  isSelected: boolean;
}

export class Framer {
  /** As of the last change. The panels and the canvas have their new sizes before this class hears of the next. */
  #last: { shown: Shown; cursor: number; clear: Rect } | null = null;
  #overview: (() => Camera) | null = null;

  constructor(
    private readonly session: Session,
    private readonly lens: Lens,
  ) {}

  /** The reader has not moved from the first view or from Fit. */
  get isAtOverview(): boolean {
    return this.lens.framing !== null && this.lens.framing === this.#overview;
  }

  gaze(): Gaze | null {
    if (!this.#last) return null;
    const { shown, cursor, clear } = this.#last;
    const [{ scene }, { camera }, area] = [shown, this.lens, this.#watched(clear)];
    const nearestUnder = (boxes: number[]) => {
      const leaves = boxes.flatMap((index) => leavesUnder(scene, index));
      return scene.boxes[mostCentral(scene, leaves, camera, area)] as Box | undefined;
    };
    const chosen = [cursor > 0 ? [cursor] : [], chosenBoxes(shown)].map(nearestUnder);
    const selected = chosen.find((box) => box && isInSight(camera, box, area));
    const box = selected ?? nearestUnder([0]);
    if (!box) return null;
    const held = shown.model.nodesOf(shown.state.selected).find((node) => scene.boxes[scene.boxOf[node]] === box);
    return { box, node: held ?? (box.key ? box.firstNode : box.node), isSelected: Boolean(selected) };
  }

  /** The first box of the drawing that is in sight, else its very first, or -1. */
  firstInSight(): number {
    const scene = this.session.shown?.scene;
    if (!scene) return -1;
    const [leaves, area] = [leavesUnder(scene, 0), this.#watched()];
    return leaves.find((index) => isWithin(this.lens.camera, scene.boxes[index], area)) ?? leaves[0] ?? -1;
  }

  fit(): void {
    const count = this.session.shown?.scene.boxes.length;
    if (!count) return;
    // Once groups have opened or closed, the whole may be too small to read.
    this.#survey(({ scene }) =>
      scene.boxes.length === count
        ? fitting(scene.boxes[0], this.lens.uncovered())
        : firstView(scene, this.lens.uncovered()),
    );
  }

  bringIntoView(rect: Rect): void {
    this.#moveTo(showing(this.lens.camera, rect, this.#watched()), true);
  }

  onResized(): void {
    const { lens } = this;
    const { width, height } = lens.size;
    lens.measure();
    if (width === lens.size.width && height === lens.size.height) return;
    this.#followSize(this.gaze(), width);
    this.#remember();
  }

  /** Place the camera on `now`, which took the place of `before`. */
  reframe(now: Shown, before: Shown | null, intent: Intent | null): void {
    const { lens } = this;
    const { size } = lens;
    const clear = this.#last?.clear;
    lens.measure();
    const isResized = size.width !== lens.size.width || size.height !== lens.size.height;
    if (intent && "centre" in intent) this.#centre(intent);
    else if (intent && "present" in intent) this.#present();
    else if (intent && "restart" in intent && !intent.keepsSelection)
      this.#survey(({ scene }) => firstView(scene, lens.uncovered()));
    else if (before?.pages !== now.pages || before.scene.function !== now.scene.function) this.#restart();
    else if (intent && "restart" in intent) this.#restart();
    else if (before.scene.page !== now.scene.page) this.#keepAcrossSteps(before, now);
    else if (before.scene !== now.scene) this.#keepAcrossScenes(before, now, intent);
    else {
      if (isResized) this.#followSize(this.gaze(), size.width);
      if (clear) this.#uncoverSelection(now, clear);
    }
    this.#remember();
    lens.schedule();
  }

  #remember(): void {
    const { shown } = this.session;
    this.#last = shown && { shown, cursor: this.session.cursor(), clear: areaOf(this.lens.uncovered()) };
  }

  /** The part of `clear` that the window shows. */
  #watched(clear = areaOf(this.lens.uncovered())): Rect {
    const seen = intersection(clear, this.lens.onScreen());
    return Math.min(seen.width, seen.height) < LEAST_WATCHED ? clear : seen;
  }

  #moveTo(camera: Camera, glides = false): void {
    const present = this.lens.camera;
    if (camera.x !== present.x || camera.y !== present.y || camera.scale !== present.scale)
      this.lens.moveTo(camera, glides);
  }

  #frame(place: (shown: Shown) => Camera): void {
    this.lens.frameWith(() => (this.session.shown ? place(this.session.shown) : this.lens.camera));
  }

  #survey(place: (shown: Shown) => Camera): void {
    this.#frame(place);
    this.#overview = this.lens.framing;
  }

  #restart(): void {
    this.#survey((shown) => aroundSelection(shown, this.lens.uncovered()));
  }

  #present(): void {
    const { lens } = this;
    if (this.#last) lens.animate({ from: lens.camera });
    this.#frame((shown) => {
      const area = this.#watched();
      const { x, y, scale } = presenting(shown, area);
      return { x: x - area.x / scale, y: y - area.y / scale, scale };
    });
  }

  #centre({ centre: ids, isExact, scale }: Extract<Intent, { centre: string[] }>): void {
    const { lens } = this;
    const legible = scale ?? (lens.camera.scale >= LEGIBLE_SCALE ? lens.camera.scale : 1);
    this.#frame((shown) => {
      const boxes = boxesOfNodes(shown, ids);
      if (!boxes.length) return aroundSelection(shown, lens.uncovered());
      const { card } = shown.scene.annex;
      if (card && shown.model.nodesOf(ids).includes(remarksOf(shown.model).failed)) boxes.push(card);
      if (isExact) return centredOn(boxes, areaOf(lens.size), areaOf(lens.uncovered()), legible);
      return centredOn(boxes, this.#watched(areaOf(lens.size)), this.#watched(), legible);
    });
  }

  #followSize(gaze: Gaze | null, oldWidth: number): void {
    const { lens } = this;
    const { x, scale } = lens.camera;
    if (lens.framing) lens.frameWith(lens.framing);
    else lens.moveTo({ ...lens.camera, x: x - (lens.size.width - oldWidth) / 2 / scale });
    if (gaze && oldWidth && (!lens.framing || (gaze.isSelected && this.isAtOverview)))
      this.#moveTo(showing(lens.camera, gaze.box, this.#watched()));
  }

  /** If the details have just opened over the selected box, move that aside, though not during a double-click. */
  #uncoverSelection({ scene }: Shown, wasClear: Rect): void {
    const { camera } = this.lens;
    const box = scene.boxes[this.session.cursor()];
    if (!box || box.shape === "frame" || !isInSight(camera, box, wasClear)) return;
    const clear = areaOf(this.lens.uncovered());
    const isNarrower = clear.width < wasClear.width || clear.height < wasClear.height;
    if (!isNarrower || contains(clear, centreOf(toScreen(camera, box)))) return;
    const isUnchanged = () => this.session.shown?.scene === scene && this.lens.camera === camera;
    setTimeout(() => isUnchanged() && this.bringIntoView(box), DOUBLE_CLICK_MILLISECONDS);
  }

  #keepAcrossSteps(before: Shown, now: Shown): void {
    const { lens } = this;
    const [{ camera }, area, gaze] = [lens, this.#watched(), this.gaze()];
    const [from, to] = [before, now].map((shown) => boxesOfNodes(shown, shown.state.selected));
    const { isHorizontal, width, height } = now.scene;
    const [dx, dy] = [(width - before.scene.width) / 2, (height - before.scene.height) / 2];
    if (from.length && to.length)
      lens.moveTo(pinning(centreOf(boundsOf(to)), centreOf(toScreen(camera, boundsOf(from))), camera.scale));
    else lens.moveTo(isHorizontal ? { ...camera, y: camera.y + dy } : { ...camera, x: camera.x + dx });
    const roots = gaze?.isSelected && to.length ? chosenBoxes(now) : [0];
    const leaves = roots.flatMap((index) => leavesUnder(now.scene, index));
    const nearest = now.scene.boxes[mostCentral(now.scene, leaves, lens.camera, area)];
    if (nearest) this.#moveTo(showing(lens.camera, nearest, area));
  }

  #keepAcrossScenes(before: Shown, now: Shown, intent: Intent | null): void {
    const { lens } = this;
    const [{ camera }, gaze] = [lens, this.gaze()];
    if (intent && "keep" in intent) this.#keepActedOn(before.scene, now, intent);
    else if (gaze) this.#keepGaze(before.scene, now, gaze);
    else this.#restart();
    // A group that Python opened may be anywhere.
    const opened = intent || before.state._near !== now.state._near ? -1 : newlyOpened(before, now);
    if (opened > 0) this.#moveTo(this.#revealing(lens.camera, now.scene, opened), true);
    else lens.animate({ origins: originsOf(before.scene, camera, now.scene, lens) });
  }

  #keepGaze(before: Scene, now: Shown, gaze: Gaze): void {
    const { lens } = this;
    const [{ scene }, { camera }, area] = [now, lens, this.#watched()];
    const index = scene.boxOf[gaze.node];
    const target = scene.boxes[index > 0 ? (leavesUnder(scene, index)[0] ?? index) : -1];
    if (!target) return this.#restart();
    if (lens.framing) {
      lens.frameWith(lens.framing);
      if (!gaze.isSelected || isWithin(lens.camera, target, area)) return;
    }
    const pinned = showing(pinning(centreOf(target), centreOf(toScreen(camera, gaze.box)), camera.scale), target, area);
    const isRearranged = before.width !== scene.width || before.height !== scene.height;
    const hasShrunk = scene.boxes.length < before.boxes.length && camera.scale < LEGIBLE_SCALE;
    const fitsWhole = fittingScale(scene, area) >= (hasShrunk ? LEGIBLE_SCALE : Math.min(camera.scale, 1.01));
    if (isRearranged && fitsWhole && hasShrunk) this.#restart();
    else lens.moveTo(isRearranged && fitsWhole ? showing(pinned, scene.boxes[0], area) : pinned);
  }

  #keepActedOn(before: Scene, now: Shown, { keep: box, at, callout, nodes = [] }: Acted): void {
    const { lens } = this;
    const [{ scene }, { camera }, area] = [now, lens, this.#watched()];
    const panel = scene.panels.find((index) => scene.boxes[index].key === callout);
    const index = box.callout && panel ? panel : counterpart(scene, box);
    const target = scene.boxes[index];
    if (index <= 0) return this.#restart();
    const screen = handleOf(toScreen(camera, box), area, at);
    const pinned = pinning(sameSpot(toScene(camera, screen), box, target), screen, camera.scale);

    const wasWhole = isWithin(camera, before.boxes[0], this.#last?.clear ?? area);
    const movesCallouts = !at && String(before.callouts) !== String(scene.callouts);
    const fitsWhole = fittingScale(scene, area) >= Math.min(LEGIBLE_SCALE, camera.scale);
    if (wasWhole && movesCallouts && fitsWhole && !isWithin(pinned, scene.boxes[0], area)) return this.fit();
    const together = boundsOf([target, ...(panel ? [scene.boxes[panel]] : boxesOfNodes(now, nodes))]);
    lens.moveTo(this.#revealing(showingWhole(pinned, together, area, screen), scene, panel ?? index));
  }

  /** With all of a box in view or, if it is a frame too large for that, its start. */
  #revealing(camera: Camera, scene: Scene, index: number): Camera {
    const area = this.#watched();
    const first = scene.boxes[leavesUnder(scene, index)[0] ?? index];
    return showing(showingWhole(camera, scene.boxes[index], area, centreOf(area)), first, area);
  }
}

/** Where a box is held: under the pointer, else by its top if that is in sight, else where the reader looks. */
function handleOf(box: Rect, area: Rect, pointer?: Point): Point {
  if (pointer && contains(box, pointer)) return pointer;
  const top = { x: box.x + box.width / 2, y: box.y };
  if (contains(area, top)) return top;
  const { x, y } = centreOf(area);
  return { x: clamp(x, box.x, box.x + box.width), y: clamp(y, box.y, box.y + box.height) };
}

/** The spot of `to` that is what `spot` is of `from`: its triangle, or as far across its header. */
function sameSpot(spot: Point, from: Rect, to: Rect): Point {
  const [dx, dy] = [spot.x - from.x, spot.y - from.y];
  return { x: to.x + (dx < HANDLE_WIDTH ? dx : (dx * to.width) / from.width), y: to.y + Math.min(dy, to.height / 2) };
}

/** The innermost of the frames that have just been asked for, if they are one within the other; else -1. */
function newlyOpened(before: Shown, { scene, state }: Shown): number {
  const asked = (of: Shown["state"]) => JSON.stringify([of._expanded, of._callouts]);
  if (asked(before.state) === asked(state) || state._expanded["*"]) return -1;
  const wasOpen = new Set([...before.scene.expanded, ...before.scene.callouts]);
  const opened = scene.boxes.flatMap(({ shape, key }, index) =>
    shape === "frame" && key && !wasOpen.has(key) ? index : [],
  );
  const isOneChain = opened.every((index, at) => !at || scene.boxes[index].parent === opened[at - 1]);
  return isOneChain ? (opened.at(-1) ?? -1) : -1;
}

/** For the animation: where each box of `scene` was on the screen, if there are few enough. */
function originsOf(before: Scene, old: Camera, scene: Scene, { camera, size }: Lens): Map<number, Rect> {
  const seen: Box[] = [];
  visitBoxes(before, visibleArea(old, size), (box, index) => !index || seen.push(box) < MOST_ANIMATED);
  const origins = new Map<number, Rect>();
  for (const box of seen.length < MOST_ANIMATED ? seen : []) {
    const [index, was] = [counterpart(scene, box), toScreen(old, box)];
    if (index > 0 && !origins.has(index))
      origins.set(index, {
        ...toScene(camera, was),
        width: was.width / camera.scale,
        height: was.height / camera.scale,
      });
  }
  return origins;
}
