// Lines that run together: many of one type, from the model's inputs, to its outputs, or into one closed box.
// They share their ports, so the layout draws them as one. Each is still a line of its own, to hover and to trace.

import { getOrCreate, groupBy } from "../graph/collections";
import { isGroup } from "../graph/hierarchy";
import type { Model } from "../graph/model";
import { type Item, nodeOfItem } from "../graph/outline";
import type { Line } from "./value-line";

/** Only its identity counts. */
export type Bundle = Line[];

const FEWEST_LINES = 5;

export class Bundles {
  private readonly fromInputs = new Map<Line, Bundle>();
  private readonly byTarget = new Map<Line, Map<Item, Bundle>>();

  constructor(
    private readonly model: Model,
    lines: Line[],
  ) {
    const typeOf = (line: Line) => model.typeIndex(line.values[0]);
    const isLarge = (bundle: unknown[]) => bundle.length >= FEWEST_LINES;
    const entering = lines.filter(({ source }) => this.isTerminal(source, "input"));
    for (const bundle of [...groupBy(entering, typeOf).values()].filter(isLarge))
      for (const line of bundle) this.fromInputs.set(line, bundle);

    const arrivals = lines.flatMap((line) =>
      [...line.targets].flatMap((target) => {
        const isClosed = nodeOfItem(target) < 0 && target.panel === line.source.panel;
        const end = this.isTerminal(target, "output") ? "outputs" : isClosed ? target.index : null;
        return end === null ? [] : [{ line, target, key: `${end} ${typeOf(line)}` }];
      }),
    );
    for (const alike of [...groupBy(arrivals, ({ key }) => key).values()].filter(isLarge)) {
      const bundle = alike.map(({ line }) => line);
      for (const { line, target } of alike) getOrCreate(this.byTarget, line, () => new Map()).set(target, bundle);
    }
  }

  /** The bundle in which `line` enters `item`, a frame or a closed box. */
  entering(line: Line, item: Item): Bundle | undefined {
    return this.toward(line, item.parent as Item, (target) => holds(item, target));
  }

  leaving(line: Line, frame: Item): Bundle | undefined {
    return this.toward(line, frame, (target) => !holds(frame, target));
  }

  /** A line that forks within `level` joins no bundle there, or the others would seem to go both ways too. */
  private toward(line: Line, level: Item, isAhead: (target: Item) => boolean): Bundle | undefined {
    const [fromInputs, byTarget] = [this.fromInputs.get(line), this.byTarget.get(line)];
    if (!fromInputs && !byTarget) return undefined;
    let origin: Item | null = line.source;
    while (origin && origin.parent !== level) origin = origin.parent;
    const passing = [...line.targets].filter((target) => (origin ? !holds(origin, target) : holds(level, target)));
    if (!passing.every(isAhead)) return undefined;
    const bundles = new Set(passing.map((target) => fromInputs ?? byTarget?.get(target)));
    return bundles.size === 1 ? [...bundles][0] : undefined;
  }

  private isTerminal({ members }: Item, kind: "input" | "output"): boolean {
    return members.length === 1 && !isGroup(members[0]) && this.model.form(members[0]).kind === kind;
  }
}

function holds(item: Item, other: Item): boolean {
  return other === item || (other.index > item.index && other.index < item.end);
}
