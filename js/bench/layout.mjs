// Our flat layout beside dagre and elkjs, on the graphs in SHARED/layout/graphs. Prints JSON.
// Each run is a cold process. Its time includes loading the engine, but not reading the graph or scoring.

import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const USAGE = `node bench/layout.mjs SHARED [--graphs a,b] [--engines ours,dagre,elkjs] [--runs 1] [--seconds 60]
                            [--slow 10]           (a run of more seconds is not repeated)
                            [--python python3]    (score.py needs NumPy)`;
const SCRIPT = fileURLToPath(import.meta.url);
const require = createRequire(import.meta.url);
const GAP = { box: 24, row: 28 };

/** Each takes score.py's graph form and gives its layout form. The peers are free to order the operands. */
const ENGINES = {
  ours(graph, folder) {
    const { layoutFlat } = require(join(folder, "ours.cjs"));
    const { boxes, edges } = layoutFlat({ boxes: Object.entries(graph.boxes), edges: graph.edges });
    return { boxes: Object.fromEntries(boxes), edges };
  },

  dagre(graph) {
    const dagre = require("@dagrejs/dagre");
    const drawing = new dagre.graphlib.Graph({ multigraph: true }).setGraph({ nodesep: GAP.box, ranksep: GAP.row });
    for (const [id, [, , width, height]] of Object.entries(graph.boxes)) drawing.setNode(id, { width, height });
    for (const [i, [source, target]] of graph.edges.entries()) drawing.setEdge(source, target, {}, `e${i}`);
    dagre.layout(drawing);
    const boxOf = ({ x, y, width, height }) => [x - width / 2, y - height / 2, width, height];
    return {
      boxes: Object.fromEntries(Object.keys(graph.boxes).map((id) => [id, boxOf(drawing.node(id))])),
      edges: graph.edges.map((ends, i) => [...ends, drawing.edge(...ends, `e${i}`).points.map(({ x, y }) => [x, y])]),
    };
  },

  async elkjs(graph) {
    const Elk = require("elkjs/lib/elk.bundled.js");
    const { children, edges } = await new Elk().layout({
      id: "root",
      layoutOptions: {
        "elk.algorithm": "layered",
        "elk.direction": "DOWN",
        "elk.spacing.nodeNode": GAP.box,
        "elk.layered.spacing.nodeNodeBetweenLayers": GAP.row,
      },
      children: Object.entries(graph.boxes).map(([id, [, , width, height]]) => ({ id, width, height })),
      edges: graph.edges.map(([source, target], i) => ({ id: `edge ${i}`, sources: [source], targets: [target] })),
    });
    const pathOf = ({ startPoint, bendPoints = [], endPoint }) =>
      [startPoint, ...bendPoints, endPoint].map(({ x, y }) => [x, y]);
    return {
      boxes: Object.fromEntries(children.map(({ id, x, y, width, height }) => [id, [x, y, width, height]])),
      edges: edges.map(({ sources, targets, sections }) => [sources[0], targets[0], pathOf(sections[0])]),
    };
  },
};

async function runHere(engine, graphPath, folder) {
  const graph = JSON.parse(readFileSync(graphPath, "utf8"));
  const start = performance.now();
  const layout = await ENGINES[engine](graph, folder);
  const seconds = (performance.now() - start) / 1000;
  writeFileSync(join(folder, "layout.json"), JSON.stringify(layout));
  console.log(seconds);
}

/** A point on a straight stretch is no bend, and dagre has one in every layer. */
function bendsOf(points) {
  return points.slice(1, -1).filter(([x, y], i) => {
    const [[fromX, fromY], [toX, toY]] = [points[i], points[i + 2]];
    return Math.abs((x - fromX) * (toY - y) - (y - fromY) * (toX - x)) > 1e-6;
  }).length;
}

function measure(engine, graphPath, folder, { runs, slow, seconds: cap, python }, scorer) {
  const times = [];
  while (times.length < Number(runs) && !(times.at(-1) > Number(slow))) {
    const options = { encoding: "utf8", timeout: Math.ceil(Number(cap) * 1000) };
    const run = spawnSync(process.execPath, [SCRIPT, "--child", engine, graphPath, folder], options);
    if (run.error?.code === "ETIMEDOUT") return { seconds: null, error: `no result in ${cap} s` };
    if (run.status !== 0) return { seconds: null, error: run.stderr.match(/^\w*Error.*/m)?.[0] ?? "crashed" };
    times.push(Number(run.stdout));
  }
  const layoutPath = join(folder, "layout.json");
  const score = JSON.parse(execFileSync(python, [scorer, graphPath, layoutPath], { encoding: "utf8" }));
  const { boxes, edges, crossings, width, height, ...defects } = score;
  const bends = JSON.parse(readFileSync(layoutPath, "utf8")).edges.reduce((sum, edge) => sum + bendsOf(edge[2]), 0);
  return {
    seconds: Number(times.sort((a, b) => a - b)[times.length >> 1].toFixed(4)),
    boxes,
    crossings,
    width,
    height,
    bendsPerEdge: Number((bends / edges).toFixed(3)),
    defects: Object.fromEntries(Object.entries(defects).filter(([, count]) => count)),
  };
}

function compare(shared, options) {
  const graphFolder = join(shared, "layout", "graphs");
  const graphs = options.graphs?.split(",") ?? readdirSync(graphFolder).map((file) => basename(file, ".json"));
  const scorer = join(shared, "layout", "score.py");
  const folder = mkdtempSync(join(tmpdir(), "opscope-layout-"));
  try {
    require("esbuild").buildSync({
      entryPoints: [fileURLToPath(new URL("../src/layout/flat.ts", import.meta.url))],
      outfile: join(folder, "ours.cjs"),
      bundle: true,
      minify: true,
      format: "cjs",
    });
    return graphs.flatMap((graph) =>
      options.engines.split(",").map((engine) => ({
        graph,
        engine,
        ...measure(engine, join(graphFolder, `${graph}.json`), folder, options, scorer),
      })),
    );
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    child: { type: "boolean" },
    graphs: { type: "string" },
    engines: { type: "string", default: Object.keys(ENGINES).join() },
    runs: { type: "string", default: "1" },
    slow: { type: "string", default: "Infinity" },
    seconds: { type: "string", default: "60" },
    python: { type: "string", default: "python3" },
  },
});
if (values.child) {
  await runHere(...positionals);
} else if (positionals.length === 1 && values.engines.split(",").every((engine) => Object.hasOwn(ENGINES, engine))) {
  console.log(JSON.stringify(compare(positionals[0], values), null, 2));
} else {
  console.error(USAGE);
  process.exitCode = 2;
}
