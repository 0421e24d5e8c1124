// Goes through a tour's steps: the teacher's, or one for each box in execution order.

import { nodeTitle, shorten, typeText } from "../graph/format";
import type { TourStep } from "../graph/state";
import { boxesUnder, nodesOfBox } from "../scene/queries";
import type { Context, Part } from "./context";
import { button, element, refill, withAttributes } from "./dom";
import type { Shown } from "./shown";

const MOST_SHAPES = 3;

export class Tour implements Part {
  readonly root = withAttributes(element("div", "tour"), { role: "region", "aria-label": "Tour", hidden: "" });
  #entered = "";
  #length = 0;

  constructor(private readonly context: Context) {}

  get isRunning(): boolean {
    return this.context.session.host.state()._tour_step >= 0;
  }

  start(): void {
    this.context.session.host.update({ _tour_step: 0 });
    this.context.surface.focus();
  }

  stop(): void {
    this.context.session.host.update({ _tour_step: -1, selected: [] });
  }

  move(by: number): void {
    const next = this.context.session.host.state()._tour_step + by;
    if (next >= 0 && next < this.#length) this.context.session.host.update({ _tour_step: next });
  }

  update(shown: Shown): void {
    const { _tour: steps, _tour_step: index } = shown.state;
    const isOwn = steps.length > 0;
    const stops =
      index < 0 || isOwn ? [] : boxesUnder(shown.scene, 0).filter((at) => shown.scene.boxes[at].shape !== "frame");
    this.#length = isOwn ? steps.length : stops.length;
    const at = Math.min(index, this.#length - 1);
    const step = at < 0 ? null : isOwn ? steps[at] : executionStep(shown, stops[at]);
    const subject = JSON.stringify([at, this.#length, step]);
    if (subject === this.#entered) return;
    this.#entered = subject;
    this.root.hidden = !step && !isOwn;
    this.root.classList.toggle("opscope-tour-idle", !step);
    const { canvas } = this.context.surface;
    if (!step) return refill(this.root, [button("Start the tour", () => this.start(), "button primary")], canvas);

    const [back, next] = [button("Back", () => this.move(-1)), button("Next", () => this.move(1), "button primary")];
    [back.disabled, next.disabled] = [at === 0, at === this.#length - 1];
    const controls = element("div", "cluster", element("span", "muted", `${at + 1} of ${this.#length}`), back, next);
    refill(
      this.root,
      [element("p", "", step.text), controls, button("×", () => this.stop(), "close", "End the tour")],
      canvas,
    );
    this.context.actions.present(step);
    this.context.notices.announce(step.text);
  }
}

function executionStep({ scene, model }: Shown, index: number): TourStep {
  const box = scene.boxes[index];
  const shapes = (values: number[]) => {
    const texts = values.slice(0, MOST_SHAPES).map((value) => shorten(typeText(model, value), 60));
    return texts.join(", ") + (values.length > MOST_SHAPES ? ", …" : "");
  };
  const taken = shapes(
    scene.wires.filter((wire) => wire.target === index).map((wire) => scene.nets[wire.net].values[0]),
  );
  const given = shapes(scene.nets.filter((net) => net.source === index).map((net) => net.values[0]));
  const change =
    taken && given
      ? taken === given
        ? `keeps ${given}`
        : `${taken} → ${given}`
      : given
        ? `gives ${given}`
        : taken && `is ${taken}`;
  const title = box.key ? box.title + (box.suffix && ` (${box.suffix})`) : shorten(nodeTitle(model, box.node), 80);
  const about = box.key ? box.lines[0] : model.form(box.node).description;
  const text = [change ? `${title}: ${change}` : title, about].filter(Boolean).join("\n");
  return { text, nodes: nodesOfBox(scene, index).map((node) => model.id(node)), show: [] };
}
