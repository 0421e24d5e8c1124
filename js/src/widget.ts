// The entry for anywidget.

import type { AnyModel, AnyWidget } from "@anywidget/types";
import { STATE_KEYS, type State } from "./graph/state";
import type { Host, Statistics } from "./ui/host";
import { Viewer } from "./ui/viewer";

type Traits = State & { _document: DataView };

interface StatisticsReply {
  request: string;
  answer: Statistics | string;
}

const PATIENCE_MILLISECONDS = 4000;
const NO_ANSWER = "Weight statistics need a running kernel, and none has answered. It may be busy.";

function hostOf(model: AnyModel<Traits>, signal: AbortSignal): Host {
  const waiting = new Map<string, (answer: Statistics | string) => void>();
  const onReply = ({ request, answer }: StatisticsReply) => {
    waiting.get(request)?.(answer);
    waiting.delete(request);
  };
  model.on("msg:custom", onReply);
  signal.addEventListener("abort", () => model.off("msg:custom", onReply));
  let document: { view: DataView; bytes: Uint8Array } | undefined;

  return {
    ownsPage: false,
    document() {
      const view = model.get("_document");
      if (document?.view !== view)
        document = { view, bytes: new Uint8Array(view.buffer, view.byteOffset, view.byteLength) };
      return document.bytes;
    },
    state: () => Object.fromEntries(STATE_KEYS.map((key) => [key, model.get(key)])) as unknown as State,
    update(changes) {
      for (const [key, value] of Object.entries(changes)) model.set(key as keyof State, value);
      try {
        model.save_changes();
      } catch {
        // A notebook that was opened with no kernel has nowhere to send them, and the view works all the same.
      }
    },
    subscribe(onChange, until) {
      for (const key of [...STATE_KEYS, "_document"]) {
        model.on(`change:${key}`, onChange);
        until.addEventListener("abort", () => model.off(`change:${key}`, onChange));
      }
    },
    statistics(page, id, onAnswer) {
      const request = String(Math.random());
      waiting.set(request, onAnswer);
      setTimeout(() => waiting.has(request) && onAnswer(NO_ANSWER), PATIENCE_MILLISECONDS);
      try {
        model.send({ request, page, id });
      } catch {
        onAnswer(NO_ANSWER);
      }
    },
  };
}

export const widget: AnyWidget<Traits> = {
  render({ model, el }) {
    const lifetime = new AbortController();
    el.classList.add("opscope-widget");
    el.append(new Viewer(hostOf(model, lifetime.signal), lifetime.signal).root);
    return () => lifetime.abort();
  },
};
