// The row under the toolbar: steps and changes, the neighbourhood and notices.

import { counted, shorten } from "../graph/format";
import type { Context, Part } from "./context";
import { button, type Content, element, refill, withAttributes } from "./dom";
import type { Shown } from "./shown";

export class Bars implements Part {
  /** A second row of the toolbar, for the views that need one. */
  readonly strip = withAttributes(element("div", "strip"), { hidden: "" });
  #stripSubject = "";

  constructor(private readonly context: Context) {}

  update({ pages, scene, model, state }: Shown): void {
    const { actions } = this.context;
    const changes = Object.keys(model.page.marks).length;
    const { notices } = model.page.remarks;
    const subject = JSON.stringify([pages.map((page) => page.name), scene.page, changes, state._near?.steps, notices]);
    if (subject === this.#stripSubject) return;
    this.#stripSubject = subject;
    const parts: Content[] = [];
    if (pages.length > 1) {
      const tabs = pages.map((page, index) =>
        withAttributes(
          button(shorten(page.name, 40), () => actions.goToStep(index), "step"),
          { role: "tab", "aria-selected": index === scene.page },
        ),
      );
      parts.push(
        button("‹", () => actions.moveStep(-1), "button", "Previous step"),
        withAttributes(element("div", "steps", ...tabs), { role: "tablist", "aria-label": "Steps" }),
        button("›", () => actions.moveStep(1), "button", "Next step"),
      );
    }
    if (changes) {
      const previous = button("↑", () => actions.nextChange(-1), "button", "Previous change");
      parts.push(
        element(
          "div",
          "cluster",
          counted(changes, "change"),
          previous,
          button("↓", () => actions.nextChange(1), "button", "Next change"),
        ),
      );
    }
    if (state._near) {
      const { steps } = state._near;
      const fewer = button("−", () => actions.isolate(Math.max(1, steps - 1)), "button", "Fewer steps");
      const more = button("+", () => actions.isolate(steps + 1), "button", "More steps");
      parts.push(
        element(
          "div",
          "cluster",
          `Within ${counted(steps, "step")}`,
          fewer,
          more,
          button("Show all", () => actions.isolate(null)),
        ),
      );
    }
    if (notices.length) parts.push(element("div", "remarks", ...notices.map((text) => element("span", "", text))));
    refill(this.strip, parts, this.context.surface.canvas);
    this.strip.hidden = !parts.length;
    const current = this.strip.querySelector<HTMLElement>("[aria-selected=true]");
    current?.parentElement?.scrollTo({ left: current.offsetLeft - 120 });
  }
}
