// The entry for anywidget.

import type { AnyModel, AnyWidget } from "@anywidget/types";
import { STATE_KEYS, type State } from "./graph/state";
import { element } from "./ui/dom";
import type { Host } from "./ui/host";
import { loadEarly } from "./ui/loaded";
import { Viewer } from "./ui/viewer";
import { prepareWorker } from "./ui/workers";

type Traits = State & { _document: DataView; _mark: string };

interface Reply {
  request: string;
  answer: unknown;
}

const PATIENCE_MILLISECONDS = 4000;

// Keyed by identity, as some hosts evaluate the bundle once for all widgets.
const documents = new WeakMap<DataView, Uint8Array>();
const renderedMarks = new Set<string>();

function documentOf(model: AnyModel<Traits>): Uint8Array {
  const view = model.get("_document");
  if (!documents.has(view)) documents.set(view, new Uint8Array(view.buffer, view.byteOffset, view.byteLength));
  return documents.get(view) as Uint8Array;
}

function stateOf(model: AnyModel<Traits>): State {
  return Object.fromEntries(STATE_KEYS.map((key) => [key, model.get(key)])) as unknown as State;
}

function hostOf(model: AnyModel<Traits>, signal: AbortSignal): Host {
  const waiting = new Map<string, (answer: unknown) => void>();
  const onReply = ({ request, answer }: Reply) => {
    waiting.get(request)?.(answer);
    waiting.delete(request);
  };
  model.on("msg:custom", onReply);
  signal.addEventListener("abort", () => model.off("msg:custom", onReply));

  function ask<Answer>(question: object, subject: string, onAnswer: (answer: Answer | string) => void): void {
    const request = String(Math.random());
    const giveUp = () => onAnswer(`${subject} need a running kernel, and none has answered. It may be busy.`);
    waiting.set(request, (answer) => onAnswer(answer as Answer | string));
    setTimeout(() => waiting.has(request) && giveUp(), PATIENCE_MILLISECONDS);
    try {
      model.send({ request, ...question });
    } catch {
      giveUp();
    }
  }

  return {
    ownsPage: false,
    document: () => documentOf(model),
    state: () => stateOf(model),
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
    statistics: (page, id, onAnswer) => ask({ page, id }, "Weight statistics", onAnswer),
    matrix: (page, tensor, at, onAnswer) => ask({ page, tensor, at }, "Exact elements", onAnswer),
  };
}

/** The picture is the next output (widget/display.py). Jupyter's row for it goes too, or it would leave a gap. */
function hidingPicture(mark: string): string {
  const picture = `.opscope-picture-${mark}`;
  return `${picture},.jp-OutputArea-child:has(> * > ${picture}){display:none!important}`;
}

export const widget: AnyWidget<Traits> = {
  initialize({ model }) {
    if (model.get("_document")?.byteLength) return;
    // The kernel opens the widget first, and reads the model meanwhile. The order to display it comes later still.
    prepareWorker();
    const onDocument = () => {
      model.off("change:_document", onDocument);
      if (!renderedMarks.has(model.get("_mark"))) loadEarly(documentOf(model), stateOf(model));
    };
    model.on("change:_document", onDocument);
  },
  render({ model, el }) {
    renderedMarks.add(model.get("_mark"));
    const lifetime = new AbortController();
    el.classList.add("opscope-widget");
    const { root } = new Viewer(hostOf(model, lifetime.signal), lifetime.signal);
    root.append(element("style", "", hidingPicture(model.get("_mark"))));
    el.append(root);
    return () => lifetime.abort();
  },
};
