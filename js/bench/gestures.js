// Runs before a saved page, after clock.js. Handles the view through its events, and times what follows.

window.gestures = (() => {
  const SWING_FRAMES = 25;
  const PAN_PIXELS = 12;
  const WHEEL_PIXELS = 8;
  const SETTLING_MILLISECONDS = 400;

  const root = () => document.querySelector(".opscope");
  const canvas = () => root().querySelector("canvas");
  const scale = () => canvas().getContext("2d").getTransform().a / devicePixelRatio;
  const nextFrame = () => new Promise(requestAnimationFrame);
  const settled = () => new Promise((resolve) => setTimeout(resolve, SETTLING_MILLISECONDS));
  const middle = () => ({ x: innerWidth / 2, y: innerHeight / 2 });

  function send(Kind, name, { x, y }, more) {
    const options = { clientX: x, clientY: y, pointerId: 1, pointerType: "mouse", bubbles: true, cancelable: true };
    canvas().dispatchEvent(new Kind(name, { ...options, ...more }));
  }
  const point = (name, at) => send(PointerEvent, name, at);
  const wheel = (deltaY) => send(WheelEvent, "wheel", middle(), { deltaY });
  const press = (key) => send(KeyboardEvent, "keydown", {}, { key });

  /** The main thread's seconds for one event and the frame that follows it, or null if it changed nothing. */
  async function frameCost(act) {
    let [frameStart, hasChanged] = [0, false];
    const observer = new MutationObserver(() => (hasChanged = true));
    observer.observe(root(), { subtree: true, attributeFilter: ["data-state", "style"] });
    // Frame callbacks run in the order of their requests, so the view's own comes between these two.
    requestAnimationFrame(() => (frameStart = performance.now()));
    const start = performance.now();
    act();
    const handling = performance.now() - start;
    await nextFrame();
    clock.rasterise(canvas());
    await clock.endOfFrame();
    observer.disconnect();
    return hasChanged ? (handling + performance.now() - frameStart) / 1000 : null;
  }

  async function frameCosts(frames, step) {
    const costs = [];
    for (let frame = 0; frame < frames; frame++) costs.push(await frameCost(() => step(frame)));
    return costs.filter((cost) => cost !== null);
  }

  /** Out, back, out the other way and back, so that the camera stays near where it began. */
  const direction = (frame) => [1, -1, -1, 1][Math.floor(frame / SWING_FRAMES) % 4];

  /** Times an action until it has painted more boxes, and watches the main thread until it has settled. */
  async function opening(act) {
    await settled();
    const before = Number(root().dataset.boxes);
    let [lastBeat, block] = [performance.now(), 0];
    const heart = setInterval(() => {
      block = Math.max(block, performance.now() - lastBeat);
      lastBeat = performance.now();
    });
    const painted = clock.painted(({ dataset }) => dataset.boxes > before);
    const start = performance.now();
    act();
    await Promise.race([painted, new Promise((_, reject) => setTimeout(reject, 60_000, "nothing opened"))]);
    const seconds = (performance.now() - start) / 1000;
    await settled();
    clearInterval(heart);
    return { seconds, block: block / 1000, boxes: Number(root().dataset.boxes) };
  }

  function tooltipAt(at) {
    point("pointermove", at);
    const tooltip = root().querySelector("[role=tooltip]");
    return tooltip.hidden ? "" : tooltip.textContent;
  }

  /** Scattered over the middle of the drawing, each with another tooltip than the last, or none. */
  function pointsToHover(count) {
    const reach = Math.min(innerWidth / 2, 600 * scale());
    const points = [];
    let last = "";
    for (let tried = 0; tried < 20 * count && points.length < count; tried++) {
      const at = { x: middle().x + Math.sin(tried) * reach, y: 50 + ((tried * 97) % (innerHeight - 50)) };
      const text = tooltipAt(at);
      if (text !== last) points.push(at);
      last = text;
    }
    return points;
  }

  /** The first point, from the top, whose tooltip matches. */
  function pointWithTooltip(pattern) {
    for (let y = 50; y < innerHeight; y += 8) {
      for (let x = 0; x < innerWidth; x += 24) {
        if (new RegExp(pattern).test(tooltipAt({ x, y }))) return { x, y };
      }
    }
    throw new Error(`no box on the screen has a tooltip like ${pattern}`);
  }

  return {
    /** Fits the drawing, then zooms into its middle with the wheel if that is nearer. Returns the two scales. */
    async zoomTo(wanted) {
      press("f");
      await nextFrame();
      const fitted = scale();
      if (wanted > fitted) {
        wheel(-100);
        await nextFrame();
        wheel((-100 * Math.log(wanted / scale())) / Math.log(scale() / fitted));
        await nextFrame();
      }
      await clock.endOfFrame();
      return { fitted, reached: scale() };
    },

    async pan(frames) {
      const at = middle();
      point("pointerdown", at);
      const costs = await frameCosts(frames, (frame) => {
        at.y += PAN_PIXELS * direction(frame);
        point("pointermove", at);
      });
      point("pointerup", at);
      return costs;
    },

    zoom: (frames) => frameCosts(frames, (frame) => wheel(-WHEEL_PIXELS * direction(frame))),

    async hover(frames) {
      const points = pointsToHover(frames);
      await settled();
      return frameCosts(frames, (frame) => point("pointermove", points[frame % points.length]));
    },

    async openGroup(pattern) {
      const at = pointWithTooltip(pattern);
      return opening(() => {
        // The view acts on what the first click hit.
        for (const name of ["mousedown", "click"]) send(MouseEvent, name, at, { detail: 1 });
        send(MouseEvent, "dblclick", at, { detail: 2 });
      });
    },

    openAll: () => opening(() => press("o")),
  };
})();
