// Whether the page around the view is dark: by the sign that its host sets, else by the colour that it has.

import type { State } from "../graph/state";
import { DARK, LIGHT, type Theme } from "../paint/theme";

const DARK_SCHEME = "(prefers-color-scheme: dark)";
/** JupyterLab; VS Code; Colab; marimo and Sphinx; Bootstrap; Quarto; MyST. */
const SIGNS = [
  ["[data-jp-theme-light=true]", "[data-jp-theme-light=false]"],
  ["[data-vscode-theme-kind*=light]", "[data-vscode-theme-kind]"],
  ["[theme=light]", "[theme=dark]"],
  ["[data-theme=light]", "[data-theme=dark]"],
  ["[data-bs-theme=light]", "[data-bs-theme=dark]"],
  [".quarto-light", ".quarto-dark"],
  [".light", ".dark"],
];

export function themeOf({ theme }: State): Theme {
  return theme === "dark" || (theme === "auto" && isHostDark()) ? DARK : LIGHT;
}

/** This page, and those that frame it as far as they may be read. */
function pages(): Document[] {
  const found = [document];
  for (let frame = window.frameElement; frame; frame = frame.ownerDocument.defaultView?.frameElement ?? null)
    found.push(frame.ownerDocument);
  return found;
}

function isHostDark(): boolean {
  const tops = pages().map(({ body, documentElement }) => [body, documentElement]);
  for (const top of tops) {
    for (const [light, dark] of SIGNS) {
      if (top.some((each) => each.matches(light))) return false;
      if (top.some((each) => each.matches(dark))) return true;
    }
  }
  for (const each of tops.flat()) {
    const [, ...channels] = /^rgb\((\d+), (\d+), (\d+)/.exec(getComputedStyle(each).backgroundColor) ?? [];
    if (channels.length) return channels.reduce((sum, channel) => sum + Number(channel), 0) < 3 * 128;
  }
  // A page that says nothing is white. A saved page's own says "light dark", and so follows the system.
  const { colorScheme } = getComputedStyle(tops[tops.length - 1][1]);
  return colorScheme.includes("dark") && (!colorScheme.includes("light") || matchMedia(DARK_SCHEME).matches);
}

export function watchHostTheme(onChange: () => void, signal: AbortSignal): void {
  let wasDark = isHostDark();
  const look = () => {
    if (wasDark === isHostDark()) return;
    wasDark = !wasDark;
    onChange();
  };
  const observer = new MutationObserver(look);
  for (const { body, documentElement } of pages())
    for (const target of [body, documentElement]) observer.observe(target, { attributes: true });
  signal.addEventListener("abort", () => observer.disconnect());
  matchMedia(DARK_SCHEME).addEventListener("change", look, { signal });
}
