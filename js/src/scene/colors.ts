// Colours that do not depend on the theme. The scales and categories can be told apart by the colour-blind.

export const NEUTRAL = "#8a919e";

export const FAMILY_COLORS: Record<string, string> = {
  convolution: "#2f9e8f",
  linear: "#4c82e8",
  attention: "#d9589c",
  recurrent: "#c2569c",
  embedding: "#9463e6",
  normalization: "#c9a217",
  activation: "#e8863a",
  pooling: "#55a647",
  reduction: "#3aa5c9",
  quantization: "#a9795a",
  control: "#6d6fe0",
};

/** Okabe and Ito's palette, with a violet in place of black. */
export const CATEGORIES = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#c9bd1a", "#7b5cd6"];

export interface Themed<T> {
  light: T;
  dark: T;
}

/** Each runs from near the background, so that the largest stand out most in both themes. */
export const SEQUENTIAL: Themed<string[]> = {
  light: ["#fff4cf", "#fdcd7c", "#f5903f", "#d2491f", "#86190f"],
  dark: ["#2e2926", "#66361f", "#ad5220", "#f0983a", "#ffe492"],
};
export const DIVERGING: Themed<string[]> = {
  light: ["#1f5fa8", "#86b9dc", "#f4f2ee", "#f6a95f", "#b0470b"],
  dark: ["#a5d6ff", "#33679b", "#292c33", "#a15a24", "#ffcf87"],
};
export const NOT_A_NUMBER = "#d81b9a";
export const INFINITE = "#7545e0";

const channels = (color: string) => [1, 3, 5].map((at) => Number.parseInt(color.slice(at, at + 2), 16));

export function mix(from: string, to: string, share: number): string {
  const target = channels(to);
  const mixed = channels(from).map((channel, index) => Math.round(channel + (target[index] - channel) * share));
  return `#${mixed.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
}

/** The colour at `position`, from 0 to 1, along a scale. */
export function along(scale: string[], position: number): string {
  const at = Math.max(0, Math.min(1, position)) * (scale.length - 1);
  const stop = Math.min(scale.length - 2, Math.floor(at));
  return mix(scale[stop], scale[stop + 1], at - stop);
}

export function isDark(color: string): boolean {
  const [red, green, blue] = channels(color);
  return 0.299 * red + 0.587 * green + 0.114 * blue < 140;
}
