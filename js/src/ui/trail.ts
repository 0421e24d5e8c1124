// The calls that lead from the main function to the one that is shown.

import type { Model } from "../graph/model";

export interface Crumb {
  name: string;
  /** The node of the function before that calls it. Null for the main function, and for one that nothing calls. */
  call: number | null;
}

export class Trail {
  #model: Model | null = null;
  #crumbs: Crumb[] = [];

  /** The calls that the reader followed or, after a jump, the fewest that lead there. */
  to(model: Model, present: string): Crumb[] {
    const { name } = model.function(present);
    if (this.#model !== model || this.#crumbs.at(-1)?.name !== name) this.#crumbs = shortestTrail(model, name);
    this.#model = model;
    return this.#crumbs;
  }

  follow(crumbs: Crumb[]): void {
    this.#crumbs = crumbs;
  }
}

function shortestTrail(model: Model, target: string): Crumb[] {
  const { main } = model.page;
  const callOf = new Map<string, number | null>([[main, null]]);
  for (const caller of callOf.keys()) {
    if (callOf.has(target)) break;
    const { first, end } = model.function(caller);
    for (let node = first; node < end; node++) {
      const { callee } = model.form(node);
      if (callee !== null && model.functions.has(callee) && !callOf.has(callee)) callOf.set(callee, node);
    }
  }
  const crumbs: Crumb[] = [];
  for (let name = target; name !== main; ) {
    const call = callOf.get(name) ?? null;
    crumbs.push({ name, call });
    name = call === null ? main : model.functionOf(call).name;
  }
  return [{ name: main, call: null }, ...crumbs.reverse()];
}
