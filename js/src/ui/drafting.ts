// Runs the Drafter in a worker, or on the main thread where the host forbids workers.

import { inflatePages, type WirePage } from "../graph/wire";
import { Drafter, type Request } from "../scene/drafter";
import type { Scene } from "../scene/scene";
import { bundleSource } from "./source";

interface Job {
  /** Sent with a worker's first job only. */
  document?: Uint8Array;
  request: Request;
}

type Answer = { scene: Scene } | { error: string };

/** A notebook can hold many views, and each worker holds a copy of its model. */
const IDLE_MILLISECONDS = 60_000;

/** The worker's side. */
export function serve(port: Pick<Worker, "onmessage" | "postMessage">): void {
  let drafter: Drafter;
  port.onmessage = async ({ data: { document, request } }: MessageEvent<Job>) => {
    try {
      if (document) drafter = new Drafter(await inflatePages(document));
      port.postMessage({ scene: drafter.draw(request) } satisfies Answer);
    } catch (error) {
      port.postMessage({ error: String(error) } satisfies Answer);
    }
  };
}

/** Takes one request at a time. */
export class Drafting {
  #worker: Worker | null = null;
  #fallback: Drafter | null = null;
  #idleTimer = 0;

  constructor(
    private readonly document: Uint8Array,
    private readonly pages: Promise<WirePage[]>,
  ) {}

  async draw(request: Request): Promise<Scene> {
    const answer = this.#fallback ? null : await this.#ask(request).catch(() => null);
    if (answer && "error" in answer) throw new Error(answer.error);
    if (answer) return answer.scene;
    this.stop();
    this.#fallback ??= new Drafter(await this.pages);
    return this.#fallback.draw(request);
  }

  stop(): void {
    clearTimeout(this.#idleTimer);
    this.#worker?.terminate();
    this.#worker = null;
  }

  #ask(request: Request): Promise<Answer> {
    clearTimeout(this.#idleTimer);
    return new Promise((resolve, reject) => {
      // A copy, as the document may be a view into a much larger message.
      const job: Job = { request, document: this.#worker ? undefined : this.document.slice() };
      this.#worker ??= startWorker();
      this.#worker.onerror = reject;
      this.#worker.onmessage = ({ data }: MessageEvent<Answer>) => {
        this.#idleTimer = setTimeout(() => this.stop(), IDLE_MILLISECONDS);
        resolve(data);
      };
      this.#worker.postMessage(job);
    });
  }
}

function startWorker(): Worker {
  const url = URL.createObjectURL(new Blob([`(${bundleSource()})().serve(self)`], { type: "text/javascript" }));
  try {
    return new Worker(url, { name: "opscope" });
  } finally {
    URL.revokeObjectURL(url);
  }
}
