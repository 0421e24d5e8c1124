// A series is a named measurement of nodes, values or groups, made in Python (pages/series.py).
// This is the one place where the view totals numbers: boxes, tooltips and the panel all call `read`.

import { getOrCreate } from "./collections";
import { type Folding, Plumbing } from "./folding";
import type { Overlay, WireReading, WireSeries } from "./wire";

/** What a set of nodes measures. */
export interface Total {
  /** The readings, reduced. Null if there are none. */
  value: number | null;
  readings: number[];
  /** How many of the nodes lack a part. */
  partial: number;
}

interface GivenGroup {
  nodes: number[];
  /** How many of its nodes a set must have. */
  required: number;
  reading: number;
}

const REDUCERS: Record<WireSeries["reduce"], (readings: number[]) => number> = {
  sum: (readings) => readings.reduce((a, b) => a + b),
  max: (readings) => readings.reduce((a, b) => Math.max(a, b)),
  min: (readings) => readings.reduce((a, b) => Math.min(a, b)),
  mean: (readings) => readings.reduce((sum, reading) => sum + reading / readings.length, 0),
};

export class Series {
  private readonly partial: Set<number>;
  /** By the nodes that they require. */
  private readonly groups = new Map<number, GivenGroup[]>();

  constructor(
    readonly about: WireSeries,
    private readonly folding: Folding,
  ) {
    this.partial = new Set(about.partial);
    for (const { nodes, reading } of about.groups) {
      // A weight or a hidden operator may be drawn with a consumer outside its group.
      const drawn = nodes.filter((node) => !folding.isHideable(node) && folding.model.isOperator(node));
      const core = drawn.length ? drawn : nodes;
      const group = { nodes, required: core.length, reading: Number(reading) };
      for (const node of core) getOrCreate(this.groups, node, () => []).push(group);
    }
  }

  read(nodes: number[]): Total {
    const readings: number[] = [];
    const covered = new Set<number>();
    let partial = 0;
    for (const group of this.groupsWithin(nodes)) {
      if (group.nodes.every((node) => covered.has(node))) continue;
      for (const node of group.nodes) covered.add(node);
      readings.push(group.reading);
    }
    const handedOn: number[] = [];
    for (const node of nodes) {
      if (covered.has(node)) continue;
      const reading = this.about.nodes[node] ?? null;
      if (reading !== null) (this.handsOn(node) ? handedOn : readings).push(Number(reading));
      if (this.partial.has(node)) partial++;
    }
    if (!readings.length) readings.push(...handedOn);
    return { value: readings.length ? REDUCERS[this.about.reduce](readings) : null, readings, partial };
  }

  /** Plumbing has the values of the box before it, which would count twice, or for the wrong box. */
  private handsOn(node: number): boolean {
    return this.about.values.length > 0 && this.folding.plumbing[node] === Plumbing.Passing;
  }

  readValue(value: number): Total {
    const reading = this.about.values[value] ?? null;
    const readings = reading === null ? [] : [Number(reading)];
    return { value: readings[0] ?? null, readings, partial: 0 };
  }

  /** The groups with a reading of their own that lie wholly in `nodes`, the largest first. */
  groupsWithin(nodes: number[]): GivenGroup[] {
    if (!this.groups.size) return [];
    const counts = new Map<GivenGroup, number>();
    for (const node of nodes)
      for (const group of this.groups.get(node) ?? []) counts.set(group, (counts.get(group) ?? 0) + 1);
    const whole = [...counts.keys()].filter((group) => counts.get(group) === group.required);
    return whole.sort((a, b) => b.nodes.length - a.nodes.length);
  }
}

const made = new WeakMap<Folding, WeakMap<WireSeries, Series>>();

/** The page's series, and then the overlay. */
export function seriesOf(folding: Folding, overlay: Overlay | null): Series[] {
  const cache = made.get(folding) ?? new WeakMap<WireSeries, Series>();
  made.set(folding, cache);
  return [...folding.model.page.series, ...(overlay ? [overlay] : [])].map((about) => {
    if (!cache.has(about)) cache.set(about, new Series(about === overlay ? onPage(overlay, folding) : about, folding));
    return cache.get(about) as Series;
  });
}

function onPage(overlay: Overlay, { model }: Folding): WireSeries {
  const placed = overlay.ids.map((id) => model.nodesOf([id]));
  const nodes: WireReading[] = new Array(model.size).fill(null);
  for (const [at, found] of placed.entries()) for (const node of found) nodes[node] = overlay.nodes[at];
  const groups = overlay.groups.map((group) => ({ ...group, nodes: group.nodes.flatMap((at) => placed[at]) }));
  return { ...overlay, nodes, groups };
}
