// Runs the Drafter in a worker, or on the main thread where the host forbids workers.

import { inflatePages, type WirePage } from "../graph/wire";
import { Drafter, type Request } from "../scene/drafter";
import type { Scene } from "../scene/scene";
import { disownWorker, restWorker, takeWorker } from "./workers";

interface Job {
  /** Sent unless the worker holds it. */
  document?: Uint8Array;
  request: Request;
}

type Answer = { scene: Scene } | { error: string };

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
  readonly #id = Symbol();
  #busy: Worker | null = null;
  #fallback: Drafter | null = null;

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
    this.#busy?.terminate();
    this.#busy = null;
    disownWorker(this.#id);
  }

  #ask(request: Request): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const { worker, hasModel } = takeWorker(this.#id);
      this.#busy = worker;
      worker.onerror = reject;
      worker.onmessage = ({ data }: MessageEvent<Answer>) => {
        if (this.#busy !== worker) return;
        this.#busy = null;
        restWorker(worker, this.#id);
        resolve(data);
      };
      // A copy, as the document may be a view into a much larger message.
      worker.postMessage({ request, document: hasModel ? undefined : this.document.slice() } satisfies Job);
    });
  }
}
