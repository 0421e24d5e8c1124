// What hovering and clicking mean.

import { toScene } from "../scene/camera";
import { type Hit, hitTest } from "../scene/queries";
import type { Point } from "../scene/scene";
import type { Pointing } from "./gestures";
import type { Viewer } from "./viewer";

const LINE_TOLERANCE = 4;

export function pointingAt(viewer: Viewer): Pointing {
  const { surface, actions, tooltip } = viewer;
  const hitAt = (point: Point): Hit | null =>
    viewer.shown && hitTest(viewer.shown.scene, toScene(surface.camera, point), LINE_TOLERANCE / surface.camera.scale);
  // The second click of a double-click must not undo what the first one opened.
  let firstClickActed = false;

  return {
    hover(point) {
      const hit = point && hitAt(point);
      viewer.hoverOver(hit);
      surface.canvas.style.cursor = hit && hit.part !== "frame" && hit.part !== "wire" ? "pointer" : "";
      if (point) tooltip.place(point, surface.size);
    },
    click(point, event) {
      if (event.detail > 1) return;
      const hit = hitAt(point);
      const adds = event.shiftKey || event.ctrlKey || event.metaKey;
      firstClickActed = hit?.part === "toggle" || hit?.part === "chip";
      if (hit?.part === "toggle") actions.toggle(hit.box, point);
      else if (hit?.part === "chip") actions.toggleChip(hit.box);
      else if (hit?.part === "box") actions.selectBox(hit.box, adds ? "toggle" : "replace");
      else if (hit?.part === "wire" && viewer.shown)
        actions.selectBox(viewer.shown.scene.nets[hit.net].source, adds ? "toggle" : "replace");
      else if (!adds) viewer.host.update({ selected: [], _trace: null });
    },
    doubleClick(point) {
      const hit = hitAt(point);
      if (hit && hit.part !== "wire" && !firstClickActed) actions.activate(hit.box, point);
    },
  };
}
