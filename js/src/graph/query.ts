// The search language. analysis/query.py is its twin, and tests/data/queries.json holds the cases of both.

import { range } from "./collections";
import { abbreviate } from "./format";
import type { Model } from "./model";

type Test = (node: number) => boolean;
type Matcher = (text: string) => boolean;

export interface Found {
  /** The nodes that match every term, in the page's order. */
  hits: number[];
  queryError: string;
}

class QueryError extends Error {}

const LONGEST_QUERY = 2000;
// A word that is also tried as a shape, and one that is also tried as the name of a tensor.
const SHAPE = /^\d+([x×]\d+)+$/i;
const TENSOR_NAME = /[/:._\d]/;

// An optional minus, an optional field or attribute test, then a regex, a quoted text, a list or a word.
// Whatever is still being typed is taken as far as it goes.
const TERM =
  /(-?)(?:(op|name|scope|span|dtype|shape|kind|family|block):(?:\s+(?!-|\w+[:=]))?|([a-z_][\w.]*)\s*([!<>=]=|[<>=])\s*)?(?:\/((?:\\.|[^/\\])+)\/[gimsu]*(?=\s|$)|["“]([^"”]*)["”]?|(\[[^\]]*\]?|\([^)]*\)?(?=\s|$)|\S*))/gi;

export function search(model: Model, query: string): Found {
  try {
    return { hits: matching(model, query), queryError: "" };
  } catch (error) {
    if (error instanceof QueryError) return { hits: [], queryError: error.message };
    throw error;
  }
}

function matching(model: Model, query: string): number[] {
  if (query.length > LONGEST_QUERY) throw new QueryError("a query has at most 2,000 characters");
  const tests = [...query.matchAll(TERM)].flatMap(([, minus, field = "", attribute, relation, regex, quoted, word]) => {
    const text = quoted ?? word ?? regex;
    if (!text) return [];
    const test = attribute
      ? attributeTest(model, attribute, relation, text, regex)
      : !field && word && SHAPE.test(word)
        ? either(fieldTest(model, "", text, regex), fieldTest(model, "shape", text, regex))
        : fieldTest(model, field.toLowerCase(), text, regex);
    return minus ? (node: number) => !test(node) : test;
  });
  return tests.length ? range(0, model.size).filter((node) => tests.every((test) => test(node))) : [];
}

const either =
  (first: Test, second: Test): Test =>
  (node) =>
    first(node) || second(node);

function regexMatcher(source: string): Matcher {
  try {
    const pattern = new RegExp(source, "i");
    return (text) => pattern.test(text);
  } catch {
    throw new QueryError(`/${source}/ is not a regular expression`);
  }
}

// A lookahead never backtracks. With a plain `.*` for each star, a few of them could take hours.
const glob = (text: string, anyOne = "\\?") =>
  text
    .replace(/[.+^${}()|[\]\\]/g, "\\$&")
    .replaceAll("?", anyOne)
    .split(/\*+/)
    .map((part, at, { length }) => (!at ? part : at < length - 1 ? `(?=(.*?${part}))\\${at}` : `.*${part}`))
    .join("");

const dotted = (path: string) => path.replaceAll("/", ".").replace(/^\.|\.$/g, "");
const dimensions = (shape: string) =>
  abbreviate(shape)
    .replace(/(?<=min|max)(\([^,]*),/g, "$1;")
    .replace(/[\s[\]()]/g, "")
    .replace(/,$/, "")
    .replaceAll(",", "×") || "scalar";

function fieldTest(model: Model, field: string, text: string, regex: string | undefined): Test {
  const scopePath = (node: number) => model.scopePath[model.page.scopeOf[node]];
  const op = (node: number) => model.form(node).op;
  const types = (node: number) => model.results(node).map((value) => model.type(value));
  const any = (pattern: string, texts: (node: number) => string[]): Test => {
    const matches = regexMatcher(regex ?? pattern);
    return (node) => texts(node).some(matches);
  };
  // Stars at the ends of an unanchored pattern would add nothing but time.
  const anywhere = glob(text.replace(/^\*+|\*+$/g, ""));
  const whole = `^${glob(text)}$`;
  const parts = `(?:^|\\.)${glob(dotted(text))}`;
  switch (field) {
    case "op":
      return any(`${parts}(_?\\dd)?($|\\.)`, (node) =>
        [op(node), model.form(node).callee ?? ""].filter(Boolean).map(dotted),
      );
    case "scope":
      return any(`${parts}($|\\.)`, (node) => [dotted(scopePath(node))].filter(Boolean));
    case "name":
      return any(anywhere, (node) => [
        model.name(node),
        model.id(node),
        ...model.outputs(node).map((v) => model.valueName(v)),
      ]);
    case "span":
      return any(anywhere + (/:\d+$/.test(text) ? "$" : ""), (node) => {
        const span = model.span(node);
        return span ? [span[1] ? `${span[0]}:${span[1]}` : span[0], span[2]] : [];
      });
    case "dtype":
      return any(whole, (node) => types(node).map((type) => type.dtype));
    case "shape": {
      // A typed x is a times sign or, beside a letter, maybe part of a dimension's name.
      const typed = dimensions(text)
        .replace(/\?+/g, "?")
        .replace(/(?<=[?*\d])x(?=[?*\d])/gi, "×");
      return any(`^${glob(typed, "[^×]+?").replace(/x/gi, "[x×]")}$`, (node) =>
        types(node).flatMap(({ shape }) => (shape === null ? [] : dimensions(shape))),
      );
    }
    case "kind":
    case "family":
      return any(whole, (node) => [model.form(node)[field]]);
    case "block":
      return any(`^${glob(text.replace(/[- ]/g, "_"))}$`, (node) =>
        model.groupsAround(node).flatMap((group) => {
          const { concept, tags } = model.page.labels[model.page.groups[group].label];
          return concept ? [concept, ...tags] : tags;
        }),
      );
    default:
      return any(anywhere, (node) => [
        ...[op(node), model.form(node).callee ?? "", model.name(node), scopePath(node)],
        ...(TENSOR_NAME.test(text) ? model.outputs(node).map((value) => model.valueName(value)) : []),
      ]);
  }
}

const elements = (text: string) =>
  text
    .toLowerCase()
    .replace(/[\s[\]()"']/g, "")
    .replace(/,$/, "")
    .split(/,|(?<=\d)[x×](?=\d)/);
const attributeName = (name: string) => name.toLowerCase().replaceAll(" ", "_");
const numeric = (text: string) => (/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/.test(text) ? Number(text) : Number.NaN);

function compare(actual: string, relation: string, wanted: string): boolean {
  const [a, b] = [numeric(actual), numeric(wanted)];
  if (relation === "<") return a < b;
  if (relation === ">") return a > b;
  if (relation === "<=") return a <= b;
  if (relation === ">=") return a >= b;
  return a === b || actual === wanted;
}

/** One wanted value is held against each element of a list, and a list against a list of its length. */
function attributeTest(model: Model, name: string, relation: string, text: string, regex: string | undefined): Test {
  const wanted = elements(text);
  const matches: Matcher =
    regex === undefined
      ? (value) => {
          const actual = elements(value);
          if (wanted.length > 1 && wanted.length !== actual.length) return false;
          return actual.every((element, index) => compare(element, relation, wanted[index] ?? wanted[0]));
        }
      : regexMatcher(regex);
  const byForm = model.page.forms.map(({ attrs, uniform }) => {
    const rows = [...attrs, ...uniform].filter(([key]) => attributeName(key) === attributeName(name));
    return rows.length > 0 && rows.some(([, value]) => matches(value)) !== (relation === "!=");
  });
  return (node) => byForm[model.page.formOf[node]];
}
