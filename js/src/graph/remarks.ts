// What is known of a node beside the graph: a run failed there, a value decided there, its weights are frozen.

import { groupBy } from "./collections";
import { sumParams } from "./figures";
import type { Model } from "./model";
import type { Pin, Row } from "./wire";

const MOST_ROWS = 4;

const indexes = new WeakMap<Model, RemarkIndex>();

export function remarksOf(model: Model): RemarkIndex {
  if (!indexes.has(model)) indexes.set(model, new RemarkIndex(model));
  return indexes.get(model) as RemarkIndex;
}

class RemarkIndex {
  /** The node that failed, or -1. */
  readonly failed: number;
  private readonly pins: Map<number, Pin[]>;
  private readonly frozen: Set<number>;

  constructor(private readonly model: Model) {
    const { failure, pins, frozen } = model.page.remarks;
    this.failed = failure?.node ?? -1;
    this.pins = groupBy(pins, (pin) => pin.node);
    this.frozen = new Set(frozen);
  }

  pinsIn(nodes: number[]): Pin[] {
    return this.pins.size ? nodes.flatMap((node) => this.pins.get(node) ?? []) : [];
  }

  /** The word for a box that holds `nodes`, if it is of the rarer sort. */
  training(nodes: number[]): "frozen" | "trainable" | null {
    if (!this.frozen.size) return null;
    const trainable = sumParams(
      this.model,
      nodes.filter((node) => !this.frozen.has(node)),
    );
    if (this.model.page.remarks.isMostlyFrozen) return trainable ? "trainable" : null;
    return !trainable && sumParams(this.model, nodes) ? "frozen" : null;
  }

  /** For a tooltip or the panel. A line that ran many times is named once. */
  rows(nodes: number[]): Row[] {
    const { failure } = this.model.page.remarks;
    const rows: Row[] = [];
    if (failure && nodes.includes(failure.node)) {
      if (failure.cause) rows.push(["fails", failure.cause]);
      rows.push(["error", failure.message]);
    }
    const lines = [...groupBy(this.pinsIn(nodes), (pin) => pin.kind + pin.place).values()];
    for (const pins of lines.slice(0, MOST_ROWS)) {
      const [{ kind, place, code }] = pins;
      const outcomes = [...new Set(pins.map((pin) => pin.outcome))].slice(0, MOST_ROWS).join(", ");
      rows.push([kind === "gap" ? "gap" : "decided", [outcomes, place, code].filter(Boolean).join(" · ")]);
    }
    if (lines.length > MOST_ROWS) rows.push(["decided", `${lines.length - MOST_ROWS} more lines`]);
    return rows;
  }
}
