// Builds src/opscope/export/bundle.js. With --check, fails if the committed file differs.

import { readFile, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { build, transform } from "esbuild";

const target = new URL("../src/opscope/export/bundle.js", import.meta.url);

const stylesAsText = {
  name: "styles-as-text",
  setup(bundler) {
    bundler.onLoad({ filter: /\.css$/ }, async ({ path }) => {
      const { code } = await transform(await readFile(path, "utf8"), { loader: "css", minify: true });
      return { contents: code, loader: "text" };
    });
  },
};

const { outputFiles } = await build({
  entryPoints: [fileURLToPath(new URL("src/bundle.ts", import.meta.url))],
  bundle: true,
  minify: true,
  format: "iife",
  globalName: "entries",
  target: "es2022",
  plugins: [stylesAsText],
  write: false,
});
// See src/ui/source.ts for why this is one function.
const bundle = `function opscopeBundle(){${outputFiles[0].text}return entries}\n`;
if (/<\/?script|<!--/i.test(bundle)) throw new Error("The bundle cannot be put inside a script element.");

if (!process.argv.includes("--check")) await writeFile(target, bundle);
else if (bundle !== (await readFile(target, "utf8"))) {
  console.error("The committed bundle is stale: run `npm run build` in js/.");
  process.exit(1);
}
console.log(`bundle.js: ${bundle.length} bytes`);
