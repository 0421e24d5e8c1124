// The tensors of a run, as src/opscope/pages/tensors sends them.

export interface WirePlane {
  /** Its place among all channels or heads. */
  index: number;
  /** Either `-high` or zero, except in an image. */
  low: number;
  high: number;
  /** A character for each, row by row. */
  cells: string;
}

export interface WirePicture {
  kind: "image" | "maps" | "heads";
  rows: number;
  columns: number;
  /** How many planes the tensor has. */
  total: number;
  /** Whether a cell is one element, and not the mean of a block. */
  isExact: boolean;
  planes: WirePlane[];
}

export interface WireTensor {
  /** Its place in the list. */
  number: number;
  value: number;
  part: "value" | "attention" | "gradient" | "difference";
  shape: number[];
  /** Those of its matrices' rows and columns. A vector has no rows, and a scalar neither. */
  axes: [rows: number, columns: number];
  /** How to keep it, if the kernel does not have it. */
  advice: string;
  facts: [name: string, text: string][];
  /** The bars' heights, up to 99. */
  histogram?: number[];
  picture?: WirePicture;
  top?: { label: string; share: number; score: string }[];
  /** Which scores `top` is of, where there are several sets. */
  topOf?: string;
}

export interface WireTensors {
  tokens: string[];
  list: WireTensor[];
}

/** The kernel's answer about one element: its value, and the whole matrix through it. */
export interface Matrix {
  element: string;
  picture?: WirePicture;
}

/** A tensor's picture, in the smallest box that holds the nodes with these ids, or else the first of them. */
export interface Pin {
  tensor: number;
  node: string;
  /** Where the group starts that it was pinned to. */
  from: string;
}
