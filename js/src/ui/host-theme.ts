// Whether the page around the view is dark, by the signs that each notebook host sets.

import type { State } from "../graph/state";
import { DARK, LIGHT, type Theme } from "../paint/theme";

const DARK_SCHEME = "(prefers-color-scheme: dark)";

export function themeOf({ theme }: State): Theme {
  return theme === "dark" || (theme === "auto" && isHostDark()) ? DARK : LIGHT;
}

function isHostDark(): boolean {
  const { body, documentElement } = document;
  const { jpThemeLight, vscodeThemeKind } = body.dataset;
  if (jpThemeLight) return jpThemeLight === "false";
  if (vscodeThemeKind) return !vscodeThemeKind.includes("light");
  // Colab marks the root element, and marimo the body.
  const named = documentElement.getAttribute("theme") ?? body.dataset.theme;
  return named === "dark" || (named !== "light" && matchMedia(DARK_SCHEME).matches);
}

export function watchHostTheme(onChange: () => void, signal: AbortSignal): void {
  const observer = new MutationObserver(onChange);
  const attributeFilter = ["data-jp-theme-light", "data-vscode-theme-kind", "data-theme", "theme"];
  for (const target of [document.body, document.documentElement]) observer.observe(target, { attributeFilter });
  signal.addEventListener("abort", () => observer.disconnect());
  matchMedia(DARK_SCHEME).addEventListener("change", onChange, { signal });
}
