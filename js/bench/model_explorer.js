// Runs before Model Explorer's page, after clock.js. Times it from "View" to the frame that draws its boxes.

addEventListener(
  "click",
  ({ target }) => {
    if (!target.closest("button")?.textContent.includes("View selected models")) return;
    // Its boxes are instances of a WebGL mesh.
    let hasDrawn = false;
    const { prototype } = WebGL2RenderingContext;
    for (const name of ["drawArraysInstanced", "drawElementsInstanced"]) {
      const original = prototype[name];
      prototype[name] = function (...parts) {
        hasDrawn ||= parts.at(-1) > 0;
        return original.apply(this, parts);
      };
    }
    clock.report(clock.frameWhere(() => hasDrawn));
  },
  { capture: true },
);
