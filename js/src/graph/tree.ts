// The parts of a tree of groups.

import type { GroupKind, GroupLabel, WireStack } from "./wire";

export interface Group extends GroupLabel {
  kind: GroupKind;
  /** Its id, which is no label. */
  key: string;
  /** The file's name for it; empty if it was found. */
  name: string;
  className: string;
  caption: string;
  isNamed: boolean;
  /** The author made it, so it always keeps its box. */
  isAuthored?: boolean;
  /** The node that a branch, loop or fused function stands for, else -1. */
  owner: number;
  /** Of a loop: how often it runs its body, if that is known. */
  turns?: number;
  /** In Python's tree, where groups with no frame count too. */
  depth: number;
  /** Equal for the members of a stack that are the same, and for groups that differ only in sizes. */
  same: number;
  form: number;
  /** The stack that it belongs to. */
  stack: WireStack | null;
  parent: Group | null;
  children: Child[];
  /** The drawn nodes inside, in execution order. */
  nodes: number[];
}

/** A group, or a node. */
export type Child = Group | number;

export function isGroup(child: Child): child is Group {
  return typeof child !== "number";
}

export function nodesOf(child: Child): number[] {
  return isGroup(child) ? child.nodes : [child];
}
