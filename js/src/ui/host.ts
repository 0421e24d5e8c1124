// What a viewer needs from the place where it runs: a notebook with a kernel, or a saved page.

import type { State } from "../graph/state";
import type { Matrix } from "../graph/tensor-wire";

/** Of one weight. The encoder is widget/statistics.py. */
export interface Statistics {
  count: number;
  zeros: number;
  nans: number;
  infinities: number;
  /** Over the finite values; null if there are none. */
  finite: { min: number; max: number; mean: number; deviation: number; histogram: number[] } | null;
}

export interface Host {
  /** A saved page is the whole window, so it has nothing to scroll and no height to set. */
  ownsPage: boolean;
  document(): Uint8Array;
  state(): State;
  update(changes: Partial<State>): void;
  /** Calls back whenever the state or the document changes, until `signal` aborts. */
  subscribe(onChange: () => void, signal: AbortSignal): void;
  /** Answers with a sentence where there are none to give. A slow kernel may still answer after that. */
  statistics(page: number, id: string, onAnswer: (answer: Statistics | string) => void): void;
  /** Likewise, for the element at `at` of a run's tensor. */
  matrix(page: number, tensor: number, at: number[], onAnswer: (answer: Matrix | string) => void): void;
}
