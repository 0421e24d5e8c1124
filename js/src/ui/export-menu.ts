// The Export menu: the view as a file.

import { pictureOf } from "../paint/picture";
import type { Context } from "./context";
import { base64Of, download, pngScale, rasterize } from "./export";
import type { Framer } from "./framer";
import { Menu } from "./menu";
import { savedPage } from "./page";

const SUFFIXES = ["svg", "png", "html"] as const;

export function exportMenu(context: Context, framer: Framer): Menu {
  return new Menu("Export", () =>
    SUFFIXES.map((suffix) => ({ label: suffix.toUpperCase(), run: () => void save(context, framer, suffix) })),
  );
}

async function save(
  { session: { shown, host }, notices, surface }: Context,
  framer: Framer,
  suffix: (typeof SUFFIXES)[number],
): Promise<void> {
  if (!shown) return;
  const { title } = shown.model.page;
  if (suffix === "html") {
    const gaze = framer.isAtOverview ? null : framer.gaze();
    const _focus = gaze && { nodes: [shown.model.id(gaze.node)], serial: 1, scale: surface.camera.scale };
    const page = savedPage(title, base64Of(host.document()), { ...host.state(), _focus });
    return download(surface.stage, title, suffix, new Blob([page], { type: "text/html" }));
  }
  const picture = pictureOf(shown.scene, shown.model.page, { theme: shown.theme, emphasis: shown.emphasis });
  if (suffix === "svg")
    return download(surface.stage, title, suffix, new Blob([picture.svg], { type: "image/svg+xml" }));
  const { scale, warning } = pngScale(picture);
  if (warning) notices.say(warning);
  if (!scale) return;
  await rasterize(picture, scale).then(
    (png) => download(surface.stage, title, suffix, png),
    () => notices.say("This browser could not make the PNG. Export an SVG instead."),
  );
}
