// Operators that belong to no module can bury the modules beside them. Such stretches become groups.

import { type Child, isGroup } from "./hierarchy";
import type { Subgraph } from "./subgraph";

const LONG_STRETCH = 12;
const CROWDED_LEVEL = 30;
const LONG_PREPARATION = 4;
const PLAIN_FAMILIES = ["shape", "elementwise", "other"];

/** `children`, in an order where lines still run forwards, with each stretch as a list of nodes. */
export function withStretches(subgraph: Subgraph, children: Child[]): (Child | number[])[] {
  const { model } = subgraph;
  const isLoose = (child: Child): child is number =>
    !isGroup(child) && !["input", "output"].includes(model.form(child).kind);
  if (!children.some((child) => isGroup(child) && child.kind === "scope")) return children;
  if (children.filter(isLoose).length <= CROWDED_LEVEL) return withPreparations(subgraph, children);
  const runs: (Child | number[])[] = [];
  for (const child of children) {
    const last = runs.at(-1);
    if (isLoose(child) && Array.isArray(last)) last.push(child);
    else runs.push(isLoose(child) ? [child] : child);
  }
  return runs.flatMap((run) => (Array.isArray(run) && run.length < LONG_STRETCH ? run : [run]));
}

/** A plain chain that only prepares an input, as an attention mask is prepared, stands where it ends. */
function withPreparations(subgraph: Subgraph, children: Child[]): (Child | number[])[] {
  const { model, folding } = subgraph;
  if (subgraph.nodes.length <= 2 * CROWDED_LEVEL) return children;
  const loose = new Set(children);
  const chainOf = new Map<Child, number[]>();
  const isPlain = (node: number | undefined): node is number =>
    node !== undefined &&
    loose.has(node) &&
    model.form(node).kind === "op" &&
    PLAIN_FAMILIES.includes(model.form(node).family) &&
    subgraph.linksInto(node).length === 1;
  const onlyUser = (node: number) => {
    const users = folding.successors(node).filter((user) => subgraph.drawn[user]);
    return users.length === 1 && users[0] > node ? users[0] : undefined;
  };
  for (const first of children) {
    if (isGroup(first) || !isPlain(first) || model.form(subgraph.linksInto(first)[0].from).kind !== "input") continue;
    const chain: number[] = [];
    for (let node: number | undefined = first; isPlain(node); node = onlyUser(node)) chain.push(node);
    if (chain.length >= LONG_PREPARATION) for (const node of chain) chainOf.set(node, chain);
  }
  return children.flatMap((child): (Child | number[])[] => {
    const chain = chainOf.get(child);
    return chain ? (chain.at(-1) === child ? [chain] : []) : [child];
  });
}
