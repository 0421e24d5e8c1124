import type { Model } from "./model";
import type { Status } from "./wire";

/** "added" or "removed" if a diff says so of all these nodes: their box can then tell it without being opened. */
export function wholeStatus({ page: { marks } }: Model, nodes: number[]): Status | null {
  const status = marks[nodes[0]]?.status;
  return status && status !== "changed" && nodes.every((node) => marks[node]?.status === status) ? status : null;
}
