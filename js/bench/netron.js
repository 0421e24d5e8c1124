// Runs before Netron's page, after clock.js. Times each file from its choice to the frame that shows its nodes.

addEventListener(
  "change",
  () => {
    const firstNode = () => document.querySelector("#origin .graph-node");
    const old = firstNode();
    // Until the body has this class, the nodes are being measured behind the spinner.
    const isShowing = () => document.body.classList.contains("default");
    clock.report(clock.frameWhere(() => isShowing() && ![null, old].includes(firstNode())));
  },
  { capture: true },
);
