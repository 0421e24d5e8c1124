// What Python sends, as deflated JSON. The encoder is src/opscope/pages/wire.py.

import type { WireTensors } from "./tensor-wire";

export type Kind = "input" | "output" | "constant" | "op" | "call" | "function" | "control" | "tuple" | "item" | "ref";
export type Status = "added" | "removed" | "changed";
export type Row = [name: string, text: string];

export interface ValueType {
  dtype: string;
  /** Like `batch×seq×768`; empty for a scalar and null where the rank is unknown. */
  shape: string | null;
  /** Where the shape is too long for a line: the same with short names, and what those stand for. */
  label?: string;
  names?: Row[];
  /** As Python's `Value.type` gives it. */
  text: string;
}

/** All that nodes with the same operator, attributes and types have in common. */
export interface Form {
  kind: Kind;
  op: string;
  callee: string | null;
  /** As the format spells it, less its prefix. Empty where a node goes by its own name. */
  title: string;
  /** As a figure would say it, such as `Conv 3×3 / 2`; else the title. */
  heading: string;
  /** What is fused into it, such as `+ ReLU6`. */
  detail: string;
  /** What it does, in the words of operators/vocabulary.py. Empty if none fits. */
  primitive: string;
  /** `weight` or `bias` for a constant that is named so. */
  role: string;
  /** `inputNames`, with those left empty that tell less than an operand's own `role`. */
  slotRoles: string[];
  family: string;
  /** `shape` reads no data, `source` needs none, and `weight` is an input that is named like a weight. */
  flow: "data" | "shape" | "source" | "weight";
  description: string;
  attrs: Row[];
  uniform: Row[];
  inputNames: string[];
  outputNames: string[];
  outputTypes: number[];
  /** The dtype of its result, or of the factors that it multiplies. */
  computesIn: string;
  /** Above 0 for a learned weight. Totals come from the series, where a shared weight counts once. */
  params: number;
  /** A small constant's contents. */
  literal: string;
}

export interface WireGraph {
  name: string;
  /** The node whose region this is, or -1 for a function. */
  owner: number;
  /** Its nodes, nested ones included. */
  first: number;
  end: number;
  /** Of a function: the number of the group round all of it. */
  root: number;
  attrs: Row[];
}

export interface WireScope {
  parent: number;
  name: string;
}

/** What a group does, as `Label` in structure/groups.py describes it. Any text may be empty. */
export interface GroupLabel {
  concept: string;
  tags: string[];
  title: string;
  detail: string;
  family: string;
  isAtom: boolean;
}

export type GroupKind = "root" | "scope" | "block" | "control" | "region" | "fused";

/** A parent comes before its children. Groups, labels and stacks are named by their numbers. */
export interface WireGroup {
  kind: GroupKind;
  id: string;
  label: number;
  form: number;
  /** A function's root has none. */
  parent?: number;
  /** Where it is not the id, as for a module's second visit. */
  path?: string;
  name?: string;
  className?: string;
  caption?: string;
  owner?: number;
  /** Of a loop: how often it runs its body, if that is known. */
  turns?: number;
  /** Its children are drawn in its place. */
  isUnframed?: boolean;
  stack?: number;
  /** The first member of its stack that is the same. */
  same?: number;
}

export interface WireStack {
  /** What is true of all its members. */
  label: number;
  /** Like "the same", "the same form" or "two kinds alternate". */
  likeness: string;
  isSame: boolean;
}

export type WireSpan = [name: string, line: number | null, text: string, inherited: boolean];

/** NaN and infinity travel as words. Null is "not measured". In a series of labels, a label's index. */
export type WireReading = number | string | null;

export type Unit = "number" | "count" | "bytes" | "seconds" | "share";

/** The fields are explained at `Series` in Python. */
export interface WireSeries {
  key: string;
  title: string;
  label: string;
  reduce: "sum" | "max" | "min" | "mean";
  unit: Unit;
  noun: string;
  scale: "auto" | "linear" | "log";
  absent: string;
  note: string;
  isListed: boolean;
  labels: string[] | null;
  nodes: WireReading[];
  values: WireReading[];
  groups: { nodes: number[]; reading: WireReading }[];
  partial: number[];
}

/** The user's own series. It serves every step, so its nodes are numbered by `ids`. */
export interface Overlay extends WireSeries {
  ids: string[];
}

export interface Mark {
  status: Status;
  changes: [what: string, before: string, after: string][];
}

/** A file and line number, and the code there. Either may be empty. */
export interface Place {
  place: string;
  code: string;
}

/** A value decided the path here, or the flow left the framework. `outcome` is the value, or what it went through. */
export interface Pin extends Place {
  kind: "decision" | "gap";
  node: number;
  outcome: string;
}

/** What is known beside the graph, as src/opscope/ir/remarks.py describes it. */
export interface Remarks {
  notices: string[];
  failure: (Place & { node: number; cause: string; message: string }) | null;
  pins: Pin[];
  idleLayers: { path: string; className: string; params: number }[];
  frozen: number[];
  isMostlyFrozen: boolean;
}

/** Nodes are in execution order, regions before their owner. Values are numbered by the nodes' outputs. */
export interface WirePage {
  name: string;
  title: string;
  /** The title less a file's suffix, which names what is exported. */
  stem: string;
  summary: string;
  remarks: Remarks;
  main: string;
  graphs: WireGraph[];
  /** Scope 0 is the top level, and a parent comes before its children. */
  scopes: WireScope[];
  types: ValueType[];
  forms: Form[];
  spans: WireSpan[];
  ids: string[];
  /** 0 where the name is the id. */
  names: (string | 0)[];
  formOf: number[];
  graphOf: number[];
  scopeOf: number[];
  groups: WireGroup[];
  stacks: WireStack[];
  labels: GroupLabel[];
  /** Per node: its innermost group, and its `Role` and `Plumbing` as in folding.ts. */
  groupOf: number[];
  roles: number[];
  plumbing: number[];
  /** The nodes that add two streams of data. */
  joins: number[];
  /** The parameters of the experts that one token does not meet. */
  idleParams: number;
  spanOf: number[];
  /** One value per operand slot; -1 if omitted. */
  operands: number[];
  /** 0 where the name is the producer's id. */
  valueNames: (string | 0)[];
  quantization: Record<number, string>;
  marks: Record<number, Mark>;
  /** The ways into regions: from an operand of their owner, and from a loop's turn before. */
  entries: [value: number, input: number][];
  turns: [output: number, input: number][];
  /** By position in `operands`. */
  edgeMarks: Record<number, Status>;
  nodeCaptions: Record<number, string>;
  valueCaptions: Record<number, string>;
  /** The costs, and then what the page adds. */
  series: WireSeries[];
  /** False for a drawing that `split` cannot be given, such as a call graph. */
  mayCut: boolean;
  /** Only a run has them. */
  tensors: WireTensors | null;
  carried: [previous: string, present: string][];
}

export async function inflatePages(bytes: Uint8Array): Promise<WirePage[]> {
  // Not from a Blob, which WebKit cannot read in a page that was opened from disk.
  const { body } = new Response(bytes as Uint8Array<ArrayBuffer>);
  return new Response(body?.pipeThrough(new DecompressionStream("deflate"))).json();
}
