// The entry for a saved page.

import type { State } from "./graph/state";
import type { Host } from "./ui/host";
import { Viewer } from "./ui/viewer";

export function standalone(parent: HTMLElement, saved: { document: string; state: State }): void {
  const document = Uint8Array.from(atob(saved.document), (character) => character.charCodeAt(0));
  const listeners: (() => void)[] = [];
  let { state } = saved;
  const host: Host = {
    ownsPage: true,
    document: () => document,
    state: () => state,
    update(changes) {
      state = { ...state, ...changes };
      for (const listener of listeners) listener();
    },
    subscribe: (onChange) => listeners.push(onChange),
    statistics: (_page, _id, onAnswer) =>
      onAnswer("Weight statistics need a running kernel. A saved page holds no weights."),
    matrix: (_page, _tensor, _at, onAnswer) =>
      onAnswer("A saved page holds only small pictures. The other matrices and exact elements need a kernel."),
  };
  const viewer = new Viewer(host, new AbortController().signal);
  parent.append(viewer.root);
  // In a frame, the keys belong to the page around it.
  if (window === window.top) viewer.surface.focus();
}
