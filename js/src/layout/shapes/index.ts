// Chooses the shape in which a level fits its room: straight, wrapped into columns, a U, or two towers.

import type { Level, LevelLayout } from "../level";
import { fold } from "./fold";
import type { Leeway } from "./leeway";
import { divisions } from "./nesting";
import { towers } from "./towers";
import { Wrapper } from "./wrap";

/** More boxes than this are no figure in any shape, and the work here is quadratic in them. */
export const MOST_BOXES_TO_FIT = 400;
const MOST_EDGES = 3 * MOST_BOXES_TO_FIT;
/** A shape that is harder to follow must be this much larger on the screen. */
const LEAST_GAIN = 1.08;
/** Below this scale the reader must scroll anyway, and one column is the easiest to scroll through. */
const LEAST_SCALE = 0.4;
/** A U or towers say how the model is built, so they give way only where one column is far easier to read, as on a phone. */
const LEGIBLE_SCALE = 0.85;
/** What the rows of a U give up of their gap, if it is too tall. */
export const SQUEEZE = 6;

export function fitLevel(level: Level, straight: LevelLayout, leeway: Leeway): LevelLayout {
  if (level.width.length < 2 || level.width.length > MOST_BOXES_TO_FIT || level.sourceBox.length > MOST_EDGES)
    return straight;
  const { room } = leeway;
  const scaleOf = ({ width, height }: LevelLayout) => Math.min(1, room.width / width, room.height / height);
  const better = (a: LevelLayout, b: LevelLayout) => (scaleOf(b) > LEAST_GAIN * scaleOf(a) ? b : a);

  const folded = (spaced: Level) =>
    divisions(spaced, leeway).flatMap((division) => fold(spaced, leeway, division) ?? []);
  const folds = folded(level);
  let telling = folds.length ? folds.reduce(better) : towers(level, leeway);
  if (telling?.shape === "u" && telling.height > room.height)
    telling = folded({ ...level, rowGap: Math.max(0, level.rowGap - SQUEEZE) }).reduce(better);
  if (telling) {
    const isOutdone = scaleOf(straight) > Math.max(LEGIBLE_SCALE, scaleOf(telling) / LEGIBLE_SCALE);
    return isOutdone ? straight : telling;
  }

  let best = straight;
  const wrapper = scaleOf(straight) < 1 && new Wrapper(level, straight);
  for (let columns = 2; wrapper && scaleOf(best) < 1; columns++) {
    const wrapped = wrapper.wrapped(columns);
    if (!wrapped || room.width / wrapped.width < Math.max(LEAST_SCALE, scaleOf(best))) break;
    if (scaleOf(wrapped) >= LEAST_SCALE) best = better(best, wrapped);
  }

  return best;
}
