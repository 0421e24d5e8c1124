// Runs before a page of any viewer, and times it from inside, so that the driver's own delays are left out.

window.clock = {
  /** Resolves once the browser has finished a frame that has `isDone()` true from its start. */
  async frameWhere(isDone) {
    do await new Promise(requestAnimationFrame);
    while (!isDone());
    await this.endOfFrame();
  },

  /** Call it during a frame. A message is delivered after that frame's style, layout and paint. */
  endOfFrame() {
    const { port1, port2 } = new MessageChannel();
    port2.postMessage(null);
    return new Promise((resolve) => {
      port1.onmessage = resolve;
    });
  },

  /** A canvas only records its calls. Reading a pixel makes the browser rasterise them now. */
  rasterise(canvas) {
    canvas.getContext("2d").getImageData(0, 0, 1, 1);
  },

  /** Resolves at the end of the first frame that a view has painted with `isWanted(root)` true. */
  async painted(isWanted) {
    const root = await new Promise((resolve, reject) => {
      const observer = new MutationObserver((changes) => {
        for (const { target } of changes) {
          if (!target.matches(".opscope") || target.dataset.state === "loading") continue;
          if (target.dataset.state === "error") reject(new Error(target.querySelector("[role=alert]").textContent));
          else if (isWanted(target)) resolve(target);
          else continue;
          observer.disconnect();
        }
      });
      observer.observe(document, { subtree: true, attributeFilter: ["data-state"] });
    });
    this.rasterise(root.querySelector("canvas"));
    await this.endOfFrame();
  },

  /** Logs the seconds from now until `finished`. The driver cannot ask for them: Netron's page has no `eval`. */
  async report(finished) {
    const start = performance.now();
    await finished;
    console.log(`clock: ${(performance.now() - start) / 1000}`);
  },
};
