// Runs before a notebook's page, and keeps weak track of what a widget's code makes.
// That code is told from the notebook's own by its stack: anywidget loads it from a blob.

window.leaks = (() => {
  const isWidgetCalling = () => new Error().stack.includes("blob:");
  const canvases = [];
  const listeners = [];
  const observers = new Set();

  function before(prototype, name, note) {
    const original = prototype[name];
    prototype[name] = function (...parts) {
      note(this ?? window, ...parts);
      return original.apply(this, parts);
    };
  }

  const known = new WeakSet();
  before(HTMLCanvasElement.prototype, "getContext", (canvas) => {
    if (!known.has(canvas) && isWidgetCalling()) canvases.push(new WeakRef(canvas));
    known.add(canvas);
  });

  before(EventTarget.prototype, "addEventListener", (target, _type, listener, options) => {
    if (!isWidgetCalling()) return;
    // A listener that is gone, with its target or by removal, is collected with its function.
    const entry = { function: new WeakRef(listener), target: new WeakRef(target) };
    listeners.push(options?.signal ? { ...entry, signal: new WeakRef(options.signal) } : entry);
  });

  const tokens = new WeakMap();
  for (const { prototype } of [MutationObserver, ResizeObserver, IntersectionObserver]) {
    before(prototype, "observe", (observer) => {
      if (tokens.has(observer) || !isWidgetCalling()) return;
      tokens.set(observer, {});
      observers.add(tokens.get(observer));
    });
    before(prototype, "disconnect", (observer) => observers.delete(tokens.get(observer)));
  }

  const isListening = (entry) => entry.function.deref() && entry.target.deref() && !entry.signal?.deref()?.aborted;

  /** Collect the garbage first. */
  return () => ({
    canvases: canvases.filter((canvas) => canvas.deref()).length,
    listeners: listeners.filter(isListening).length,
    observers: observers.size,
  });
})();
