// Where each node lies: its scopes, and the branches, loops and fused functions around it.

import { getOrCreate } from "./collections";
import { type Folding, Role } from "./folding";
import type { WireGraph } from "./wire";

export interface Container {
  kind: "scope" | "control" | "region" | "fused";
  /** How users name it. */
  path: string;
  name: string;
  className: string;
  caption: string;
  /** The node that a control or fused container stands for, else -1. */
  owner: number;
  /** The depth of the scope that it stands for or lies in. */
  depth: number;
}

/** Gives the containers around a node, outermost first. Equal containers are the same object. */
export function containerFinder(folding: Folding): (node: number) => Container[] {
  const { model } = folding;
  const { scopes, scopeOf } = model.page;
  const byGraph = new Map<WireGraph, Map<number, Container[]>>();
  const byOwner = new Map<number, Container[]>();
  const isFused = (node: number) => folding.role[node] === Role.Boundary;

  function ofOwner(owner: number): Container[] {
    return getOrCreate(byOwner, owner, () => {
      const { op, kind } = model.form(owner);
      const named = model.name(owner) || op || kind;
      const container: Container = {
        kind: isFused(owner) ? "fused" : "control",
        path: model.id(owner),
        name: kind === "control" ? op || named : named,
        className: "",
        caption: "",
        owner,
        depth: model.scopeDepth[scopeOf[owner]],
      };
      return [...ofScope(model.graph(owner), scopeOf[owner]), container];
    });
  }

  function ofRegion(region: WireGraph): Container[] {
    const around = ofOwner(region.owner);
    const owner = around[around.length - 1];
    if (isFused(region.owner)) return around;
    return [
      ...around,
      { ...owner, kind: "region", path: `${owner.path}.${region.name}`, name: region.name, owner: -1 },
    ];
  }

  function ofScope(graph: WireGraph, scope: number): Container[] {
    const known = byGraph.get(graph) ?? getOrCreate(byGraph, graph, () => new Map());
    return (
      known.get(scope) ??
      getOrCreate(known, scope, () => {
        if (scope === 0) return graph.owner < 0 ? [] : ofRegion(graph);
        // A region does not repeat the scopes of its owner, and a fused function shows none.
        const inRegion = graph.owner >= 0;
        if (inRegion && (isFused(graph.owner) || model.commonScope(scope, scopeOf[graph.owner]) === scope)) {
          return ofScope(graph, 0);
        }
        const { parent, name, className, caption } = scopes[scope];
        const depth = model.scopeDepth[scope];
        const path = model.scopePath[scope];
        return [...ofScope(graph, parent), { kind: "scope", path, name, className, caption, owner: -1, depth }];
      })
    );
  }

  return (node) => (model.hasRegions(node) ? ofOwner(node) : ofScope(model.graph(node), scopeOf[node]));
}
