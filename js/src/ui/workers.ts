// The page's workers that have nothing to do. A view takes one over if it can: a new worker needs some tens of
// milliseconds to start and to compile the code, and each holds a copy of a model.

import { getOrCreate } from "../graph/collections";
import { bundleSource } from "./source";

const IDLE_MILLISECONDS = 60_000;
/** Once its view is gone. Long enough for the cell to run again. */
const SPARE_MILLISECONDS = 5000;

interface Resting {
  worker: Worker;
  /** Whose model it holds. */
  owner: symbol | null;
  timer: number;
}

let known: Set<Resting> | undefined;

/** Jupyter evaluates the bundle anew for each widget, and saved widgets may bring other versions of it. */
function resting(): Set<Resting> {
  const page = globalThis as { [key: symbol]: Map<string, Set<Resting>> };
  const key = Symbol.for("opscope.workers");
  page[key] ??= new Map();
  known ??= getOrCreate(page[key], bundleSource(), () => new Set());
  return known;
}

export function takeWorker(owner: symbol): { worker: Worker; hasModel: boolean } {
  const all = [...resting()];
  const found = all.find((it) => it.owner === owner) ?? all.find((it) => !it.owner) ?? all[0];
  if (!found) return { worker: startWorker(), hasModel: false };
  clearTimeout(found.timer);
  resting().delete(found);
  return { worker: found.worker, hasModel: found.owner === owner };
}

export function restWorker(worker: Worker, owner: symbol | null): void {
  const end = () => {
    resting().delete(entry);
    worker.terminate();
  };
  // Some hosts refuse a worker only after it has been made.
  [worker.onmessage, worker.onerror] = [null, end];
  const entry = { worker, owner, timer: setTimeout(end, owner ? IDLE_MILLISECONDS : SPARE_MILLISECONDS) };
  resting().add(entry);
}

/** For a view that is still to come. */
export function prepareWorker(): void {
  try {
    if (!resting().size) restWorker(startWorker(), null);
  } catch {
    // The view will meet the same refusal, and do without.
  }
}

export function disownWorker(owner: symbol): void {
  if ([...resting()].some((it) => it.owner === owner)) restWorker(takeWorker(owner).worker, null);
}

function startWorker(): Worker {
  const url = URL.createObjectURL(new Blob([`(${bundleSource()})().serve(self)`], { type: "text/javascript" }));
  try {
    return new Worker(url, { name: "opscope" });
  } finally {
    URL.revokeObjectURL(url);
  }
}
