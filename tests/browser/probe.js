// Runs before every page, and watches the browser's own interfaces: the view has no hooks for tests.
(() => {
  const context = CanvasRenderingContext2D.prototype;
  const before = (target, name, note) => {
    const original = target[name];
    target[name] = function (...parts) {
      note.apply(this, parts);
      return original.apply(this, parts);
    };
  };

  // What the last frame put on each canvas, in CSS pixels. The view starts a frame with resetTransform.
  const scaleOf = (pen) => pen.getTransform().a / devicePixelRatio;
  let lastRect = null;
  before(context, "resetTransform", function () {
    this.canvas.drawn = { texts: [], boxes: [], lines: [] };
    this.canvas.frames = [...(this.canvas.frames ?? []).slice(-200), this.canvas.drawn];
  });
  before(context, "fillText", function (text, x, y, room = Infinity) {
    const scale = scaleOf(this);
    const width = Math.min(room, this.measureText(text).width);
    const middle = x + (width / 2) * { left: 1, center: 0, right: -1 }[this.textAlign];
    const [color, opacity] = [this.fillStyle, this.globalAlpha];
    this.canvas.drawn?.texts.push({ text, x: middle * scale, y: (y - 4) * scale, scale, color, opacity });
  });
  before(context, "beginPath", () => (lastRect = null));
  before(context, "roundRect", function (...sides) {
    const [x, y, width, height] = sides.map((side) => side * scaleOf(this));
    lastRect = { x, y, width, height, fill: "", stroke: "" };
    this.canvas.drawn?.boxes.push(lastRect);
  });
  before(context, "fill", function () {
    if (lastRect) lastRect.fill = this.fillStyle;
  });
  before(context, "stroke", function () {
    if (lastRect) lastRect.stroke = this.strokeStyle;
    else this.canvas.drawn?.lines.push(this.strokeStyle);
  });

  // What a view must give back.
  const probe = (window.probe = { workers: new Set(), workersStarted: 0, models: 0, canvases: [], holdsWorkers: false, held: [] });
  window.Worker = class extends Worker {
    constructor(url, options) {
      super(url, options);
      if (options?.name !== "opscope") return;
      probe.workers.add(this);
      probe.workersStarted++;
    }
    postMessage(...parts) {
      if (parts[0]?.document) probe.models++;
      if (probe.holdsWorkers && probe.workers.has(this)) probe.held.push(() => super.postMessage(...parts));
      else super.postMessage(...parts);
    }
    terminate() {
      probe.workers.delete(this);
      super.terminate();
    }
  };
  const seen = new WeakSet();
  before(HTMLCanvasElement.prototype, "getContext", function () {
    if (!seen.has(this) && this.closest(".opscope")) probe.canvases.push(new WeakRef(this));
    seen.add(this);
  });
})();
