// PDF in a browser: the picture alone on a page of its own size, handed to the print dialog.

import type { Picture } from "../paint/picture";
import { withFont } from "../paint/svg-font";
import { escapeMarkup } from "../paint/svg-pen";

/** False where the host forbids printing, as VS Code does. `title` becomes the file's name. */
export async function print({ svg, width, height }: Picture, title: string): Promise<boolean> {
  document.querySelector("iframe.opscope-print")?.remove();
  const frame = Object.assign(document.createElement("iframe"), { className: "opscope-print", tabIndex: -1 });
  frame.style.cssText = "position:fixed;width:0;height:0;border:0";
  const style = `@page{size:${width}px ${height}px;margin:0}body{margin:0}svg{position:fixed}`;
  frame.srcdoc = `<!doctype html><title>${escapeMarkup(title)}</title><style>${style}</style>${withFont(svg)}`;
  // It stays until the next print, as some dialogs read it after `print` has returned.
  await new Promise((loaded) => document.body.appendChild(frame).addEventListener("load", loaded));
  try {
    const page = frame.contentWindow as Window;
    await Promise.all(Array.from(page.document.fonts, (font) => font.load()));
    const began = new Promise<boolean>((resolve) => {
      page.addEventListener("beforeprint", () => resolve(true));
      setTimeout(() => resolve(false), 1000);
    });
    page.print();
    return await began;
  } catch {
    return false;
  }
}
