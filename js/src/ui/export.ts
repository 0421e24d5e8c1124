// The Export menu's files.

import type { Picture } from "../paint/picture";
import { withFont } from "../paint/svg-font";

/** Every current browser can make a canvas this large. */
const LONGEST_SIDE = 16_384;
const MOST_PIXELS = 64e6;
const DENSITY = 2;
const SMALLEST_USEFUL_SCALE = 0.1;

/** The link is put on the page, as VS Code saves a file only when it hears a click on one. */
export function download(parent: Element, stem: string, suffix: string, content: Blob): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content);
  link.download = `${stem.slice(0, 100)}.${suffix}`;
  parent.append(link);
  link.click();
  link.remove();
  setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
}

export function base64Of(bytes: Uint8Array): string {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

/** The scale at which a picture becomes a PNG, and what to tell the user if that is not full size. 0 refuses. */
export function pngScale({ width, height }: Picture): { scale: number; warning: string } {
  const scale = Math.min(DENSITY, LONGEST_SIDE / Math.max(width, height), Math.sqrt(MOST_PIXELS / (width * height)));
  const advice = "Close some groups, or save it as SVG or HTML.";
  const size = `The picture is ${width} × ${height} pixels, too large for PNG`;
  if (scale < SMALLEST_USEFUL_SCALE) return { scale: 0, warning: `${size}. ${advice}` };
  return { scale, warning: scale < 1 ? `${size}, so it was scaled to ${Math.round(100 * scale)} %. ${advice}` : "" };
}

export async function rasterize(picture: Picture, scale: number): Promise<Blob> {
  const image = new Image();
  image.src = URL.createObjectURL(new Blob([withFont(picture.svg)], { type: "image/svg+xml" }));
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  const canvas = new OffscreenCanvas(Math.ceil(picture.width * scale), Math.ceil(picture.height * scale));
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}
