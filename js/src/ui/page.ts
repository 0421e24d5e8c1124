// One HTML file that needs no kernel and no network. Python and the Export menu both write it with this.

import { shorten } from "../graph/format";
import type { State } from "../graph/state";
import { escapeMarkup } from "../paint/svg-pen";
import { bundleSource } from "./source";

const POLICY =
  "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; worker-src blob:; img-src blob: data:; font-src data:";

/** A tour starts again, however far its rehearsal went, unless it was ended and something else chosen. */
function rewound(state: State): State {
  const starts = state._tour_step >= 0 || (state._tour.length > 0 && !state.selected.length);
  return starts ? { ...state, _tour_step: 0, _focus: null } : state;
}

export function savedPage(title: string, documentBase64: string, state: State): string {
  // With no "<" in it, the data cannot end its script element.
  const data = JSON.stringify(JSON.stringify({ document: documentBase64, state: rewound(state) })).replaceAll(
    "<",
    "\\u003c",
  );
  const script = "script";
  return `<!doctype html>
<html lang="en" style="color-scheme:light dark">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<title>${escapeMarkup(shorten(title, 200))}</title>
<body style="margin:0">
<no${script}>This graph needs JavaScript.</no${script}>
<${script}>(${bundleSource()})().standalone(document.body, JSON.parse(${data}))</${script}>
</html>
`;
}
