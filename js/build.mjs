// Builds src/opscope/export/bundle.js.
//   --check  writes nothing, and fails if the committed file differs or is over the budget
//   --watch  keeps build/widget.js up to date instead, readable and with a source map
//   --probe  prints the entry that Python's tests use instead

import { mkdir, readFile, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { build, context, transform } from "esbuild";

/** Every widget and every saved page carries the bundle. */
const MOST_BYTES = 300_000;

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const committed = here("../src/opscope/export/bundle.js");

const stylesAsText = {
  name: "styles-as-text",
  setup(bundler) {
    bundler.onLoad({ filter: /\.css$/ }, async ({ path }) => {
      const { code } = await transform(await readFile(path, "utf8"), { loader: "css", minify: true });
      return { contents: code, loader: "text" };
    });
  },
};

const options = {
  entryPoints: [here("src/bundle.ts")],
  bundle: true,
  format: "iife",
  globalName: "entries",
  target: "es2022",
  plugins: [stylesAsText],
  write: false,
};

/** See src/ui/source.ts for why this is one function. It adds no line at the top, so a source map holds. */
const wrapped = ({ outputFiles }) => `function opscopeBundle(){${outputFiles[0].text}return entries}\n`;

function fail(message) {
  console.error(message);
  process.exit(1);
}

async function watch() {
  await mkdir(here("build"), { recursive: true });
  const writeModule = async (result) => {
    if (result.errors.length) return;
    await writeFile(here("build/widget.js"), `${wrapped(result)}export default opscopeBundle().widget;`);
  };
  const plugins = [...options.plugins, { name: "write-module", setup: (bundler) => bundler.onEnd(writeModule) }];
  const watcher = await context({ ...options, plugins, sourcemap: "inline", logLevel: "info" });
  await watcher.watch();
  console.log("Start Jupyter with OPSCOPE_WATCH=1 ANYWIDGET_HMR=1, and its views follow each change.");
}

async function release(isCheck) {
  const bundle = wrapped(await build({ ...options, minify: true }));
  const size = Buffer.byteLength(bundle);
  if (/<\/?script|<!--/i.test(bundle)) fail("The bundle cannot be put inside a script element.");
  if (!isCheck) await writeFile(committed, bundle);
  else if (size > MOST_BYTES) fail(`The bundle has ${size} bytes, and may have ${MOST_BYTES}.`);
  else if (bundle !== (await readFile(committed, "utf8")))
    fail("The committed bundle is stale: run `npm run build` in js/.");
  console.log(`bundle.js: ${size} of ${MOST_BYTES} bytes`);
}

const has = (flag) => process.argv.includes(flag);
if (has("--watch")) await watch();
else if (has("--probe")) console.log(wrapped(await build({ ...options, entryPoints: [here("test/probe.ts")] })));
else await release(has("--check"));
