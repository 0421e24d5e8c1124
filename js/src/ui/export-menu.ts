// The Export menu: the view as a file, as it is shown or arranged for a frame.

import { figureOf } from "../paint/figure";
import { type Picture, pictureOf } from "../paint/picture";
import { withFont } from "../paint/svg-font";
import { Drafter } from "../scene/drafter";
import type { Size } from "../scene/scene";
import type { Context } from "./context";
import { base64Of, download, pngScale, rasterize } from "./export";
import type { Framer } from "./framer";
import { Menu } from "./menu";
import { savedPage } from "./page";
import { print } from "./printing";
import type { Shown } from "./shown";

interface Frame {
  label: string;
  aside?: string;
  size?: Size;
  /** Of a PNG, in pixels to each of the frame's. */
  density?: number;
}

const SUFFIXES = ["svg", "png", "pdf", "html"] as const;
const FRAMES: Frame[] = [
  { label: "As shown" },
  { label: "For a slide", aside: "16:9", size: { width: 1920, height: 1080 }, density: 1 },
  { label: "For a page", aside: "7 × 4.5 in", size: { width: 672, height: 432 }, density: 4 },
  { label: "For a column", aside: "3.5 × 6 in", size: { width: 336, height: 576 }, density: 4 },
];

export function exportMenu(context: Context, framer: Framer): Menu {
  let [chosen] = FRAMES;
  const menu: Menu = new Menu("Export", () => [
    ...SUFFIXES.map((suffix) => ({
      label: suffix.toUpperCase(),
      aside: suffix === "pdf" ? "by printing" : undefined,
      run: () => void save(context, framer, suffix, chosen),
    })),
    null,
    ...FRAMES.map((frame) => ({
      label: frame.label,
      aside: frame.aside,
      isChecked: frame === chosen,
      run() {
        chosen = frame;
        // The kind of file is still to be picked.
        menu.button.click();
      },
    })),
  ]);
  return menu;
}

async function save(
  { session: { shown, host }, notices, surface }: Context,
  framer: Framer,
  suffix: (typeof SUFFIXES)[number],
  frame: Frame,
): Promise<void> {
  if (!shown) return;
  const { title, stem } = shown.model.page;
  const offer = (content: Blob) => download(surface.stage, stem, suffix, content);
  if (suffix === "html") {
    const gaze = framer.isAtOverview ? null : framer.gaze();
    const _focus = gaze && { nodes: [shown.model.id(gaze.node)], serial: 1, scale: surface.camera.scale };
    const page = savedPage(title, base64Of(host.document()), { ...host.state(), _focus });
    return offer(new Blob([page], { type: "text/html" }));
  }
  const picture = pictureFor(shown, frame);
  if (suffix === "svg") return offer(new Blob([withFont(picture.svg)], { type: "image/svg+xml" }));
  if (suffix === "pdf") {
    if (!(await print(picture, stem))) notices.say('This page may not print. In Python, use view.save("figure.pdf").');
    return;
  }
  const { scale, warning } = frame.density ? { scale: frame.density, warning: "" } : pngScale(picture);
  if (warning) notices.say(warning);
  if (!scale) return;
  await rasterize(picture, scale).then(offer, () =>
    notices.say("This browser could not make the PNG. Export an SVG instead."),
  );
}

function pictureFor({ pages, model, scene, state, theme, emphasis }: Shown, { size }: Frame): Picture {
  return size
    ? figureOf(new Drafter(pages), state, theme, { size })
    : pictureOf(scene, model.page, { theme, emphasis });
}
