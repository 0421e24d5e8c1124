// No file of src imports itself by way of others. Imports of types count, as they tie files together for a reader.

import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, normalize } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const SOURCES = fileURLToPath(new URL("../src", import.meta.url));

function importsByFile(): Map<string, string[]> {
  const files = readdirSync(SOURCES, { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".ts"));
  const importsOf = (file: string) =>
    Array.from(readFileSync(join(SOURCES, file), "utf8").matchAll(/(?:from |import[ (])"(\.[^"]*)"/g), ([, path]) =>
      [`${path}.ts`, `${path}/index.ts`].map((name) => normalize(join(dirname(file), name))),
    ).flatMap((candidates) => candidates.filter((candidate) => files.includes(candidate)));
  return new Map(files.map((file) => [file, importsOf(file)]));
}

function circles(imports: Map<string, string[]>): string[] {
  const found: string[] = [];
  const done = new Set<string>();
  const visit = (file: string, path: string[]) => {
    if (path.includes(file)) found.push([...path.slice(path.indexOf(file)), file].join(" → "));
    else if (!done.has(file)) for (const next of imports.get(file) ?? []) visit(next, [...path, file]);
    done.add(file);
  };
  for (const file of imports.keys()) visit(file, []);
  return found;
}

test("a circle is found", () => {
  expect(circles(new Map(Object.entries({ a: ["b"], b: ["c", "d"], c: [], d: ["b"] })))).toEqual(["b → d → b"]);
});

test("src has no circle of imports", () => {
  const imports = importsByFile();
  expect(imports.get("widget.ts")).toContain(normalize("ui/viewer.ts"));
  expect(circles(imports)).toEqual([]);
});
