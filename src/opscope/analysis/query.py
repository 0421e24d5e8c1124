"""The search language. js/src/graph/query.ts is its twin; tests/data/queries.json has the cases of both."""

import operator
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from opscope import operators
from opscope.ir import Model, Node, OpscopeError, Value
from opscope.ir.errors import WrongTypeError, printable
from opscope.ir.notation import abbreviated, shape_text
from opscope.ir.scopes import scope_path
from opscope.ir.text import attribute_text
from opscope.loading import load
from opscope.structure import Group, structure_of

_Test = Callable[[Node], bool]
_Matcher = Callable[[str], object]

# An optional minus, an optional field or attribute test, then a regex, a quoted text, a list or a word.
# Whatever is still being typed is taken as far as it goes.
_TERM = re.compile(
    r"""(?P<minus>-?)
    (?: (?P<field>op|name|scope|span|dtype|shape|kind|family|block) : (?:\s+(?!-|\w+[:=]))?
      | (?P<attribute>[a-z_][a-z0-9_.]*) \s* (?P<relation>[!<>=]=|[<>=]) \s* )?
    (?: /(?P<regex>(?:\\.|[^/\\])+)/[gimsu]*(?=\s|$)
      | ["“](?P<quoted>[^"”]*)["”]?
      | (?P<word>\[[^\]]*\]? | \([^)]*\)?(?=\s|$) | \S*) )""",
    re.VERBOSE | re.IGNORECASE,
)
# A word that is also tried as a shape, and one that is also tried as the name of a tensor.
_SHAPE = re.compile(r"\d+([x×]\d+)+", re.IGNORECASE)
_TENSOR_NAME = re.compile(r"[/:._\d]")
_LONGEST_QUERY = 2000
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_ORDERINGS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}


def find(model: Any, query: str) -> list[Node]:
    """The nodes, of every function, that match each term of `query`: the search box's language.

    A term is a word, a `/regex/`, a field (`op:`, `name:`, `scope:`, `span:`, `dtype:`, `shape:`, `kind:`,
    `family:`, `block:`) or a test of an attribute (`strides=2`, `group>1`). A minus before it excludes.
    """
    if not isinstance(query, str):
        raise WrongTypeError(f'a query is a string, such as "op:Conv", not {type(query).__name__}')
    if len(query) > _LONGEST_QUERY:
        raise OpscopeError(f"a query has at most {_LONGEST_QUERY:,} characters")
    loaded = load(model)
    terms = [term for term in _TERM.finditer(query) if _text(term)]
    nodes = loaded.nodes() if terms else []
    for term in terms:
        test = _test(loaded, term)
        nodes = [node for node in nodes if test(node) != bool(term["minus"])]
    return nodes


def _text(term: re.Match[str]) -> str:
    return term["word"] or term["regex"] or term["quoted"] or ""


def _test(model: Model, term: re.Match[str]) -> _Test:
    if term["attribute"]:
        return _attribute_test(model, term["attribute"], term["relation"], _text(term), term["regex"])
    if not term["field"] and term["word"] and _SHAPE.fullmatch(term["word"]):
        tests = [_field_test(model, field, term) for field in ("", "shape")]
        return lambda node: any(test(node) for test in tests)
    return _field_test(model, (term["field"] or "").lower(), term)


def _field_test(model: Model, field: str, term: re.Match[str]) -> _Test:
    pattern, texts_of = _field(model, field, _text(term))
    matches = _regex(term["regex"] or pattern)
    return lambda node: any(map(matches, texts_of(node)))


def _regex(source: str) -> _Matcher:
    try:
        return re.compile(source, re.IGNORECASE).search
    except (re.error, OverflowError, RecursionError) as error:
        raise OpscopeError(f"/{printable(source)}/ is not a regular expression: {error}") from None


def _glob(text: str, any_one: str = r"\?") -> str:
    first, *rest = (re.escape(part).replace(r"\?", any_one) for part in re.split(r"\*+", text))
    # A lookahead never backtracks. With a plain `.*` for each star, a few of them could take hours.
    middle = (f"(?=(?P<p{number}>.*?{part}))(?P=p{number})" for number, part in enumerate(rest[:-1]))
    return "".join([first, *middle, *(f".*{last}" for last in rest[-1:])])


def _dotted(path: str) -> str:
    return path.replace("/", ".").removeprefix(".").removesuffix(".")


def _dimensions(shape: str) -> str:
    # The comma in `min(seq,512)` parts no dimensions.
    short = re.sub(r"(?<=min|max)(\([^,]*),", r"\1;", abbreviated(shape))
    return re.sub(r"[\s\[\]()]", "", short).removesuffix(",").replace(",", "×") or "scalar"


def _results(node: Node) -> Iterable[Value]:
    return filter(None, node.inputs if node.kind == "output" else node.outputs)


def _field(model: Model, field: str, text: str) -> tuple[str, Callable[[Node], Iterable[str]]]:
    """The pattern that `text` stands for in a field, and the texts of a node that it is held against."""
    # Stars at the ends of an unanchored pattern would add nothing but time.
    whole, anywhere = f"^{_glob(text)}$", _glob(text.strip("*"))
    parts = rf"(^|\.){_glob(_dotted(text))}"
    match field:
        case "op":
            return rf"{parts}(_?\dd)?($|\.)", lambda node: [
                _dotted(name) for name in (node.op, node.callee) if name
            ]
        case "scope":
            return rf"{parts}($|\.)", lambda node: [_dotted(scope_path(node.scope))] if node.scope else []
        case "name":
            return anywhere, lambda node: [node.name, node.id, *(value.name for value in node.outputs)]
        case "span":
            ending = "$" if re.search(r":\d+$", text) else ""
            return anywhere + ending, lambda node: [str(node.span), node.span.text] if node.span else []
        case "dtype":
            return whole, lambda node: [value.dtype for value in _results(node)]
        case "shape":
            # A typed x is a times sign or, beside a letter, maybe part of a dimension's name.
            typed = re.sub(r"(?<=[?*\d])[xX](?=[?*\d])", "×", re.sub(r"\?+", "?", _dimensions(text)))
            pattern = re.sub("[xX]", "[x×]", _glob(typed, "[^×]+?"))
            return f"^{pattern}$", lambda node: [
                _dimensions(shape) for shape in map(shape_text, _results(node)) if shape is not None
            ]
        case "kind":
            return whole, lambda node: [node.kind]
        case "family":
            return whole, lambda node: [operators.family(model, node)]
        case "block":
            return f"^{_glob(text.replace('-', '_').replace(' ', '_'))}$", _concepts_around(model)
        case _:
            return anywhere, lambda node: [
                *(node.op, node.callee or "", node.name, scope_path(node.scope)),
                *(value.name for value in node.outputs if _TENSOR_NAME.search(text)),
            ]


def _concepts_around(model: Model) -> Callable[[Node], Iterable[str]]:
    home = structure_of(model).home

    @cache
    def words(group: Group) -> set[str]:
        own = {group.label.concept, *group.label.tags} - {""}
        return own | words(group.parent) if group.parent else own

    return lambda node: words(home[node])


def _elements(text: str) -> list[str]:
    bare = re.sub(r"""[\s\[\]()"']""", "", text.lower()).removesuffix(",")
    return re.split(r",|(?<=\d)[x×](?=\d)", bare)


def _compare(actual: str, relation: str, wanted: str) -> bool:
    if _NUMBER.fullmatch(actual) and _NUMBER.fullmatch(wanted):
        return bool(_ORDERINGS.get(relation, operator.eq)(float(actual), float(wanted)))
    return relation not in _ORDERINGS and actual == wanted


def _attribute_test(model: Model, name: str, relation: str, text: str, regex: str | None) -> _Test:
    """One wanted value is held against each element of a list, and a list against a list of its length."""
    wanted = _elements(text)

    def compares(value: str) -> bool:
        actual = _elements(value)
        against = wanted * len(actual) if len(wanted) == 1 else wanted
        return len(against) == len(actual) and all(
            _compare(element, relation, other) for element, other in zip(actual, against, strict=True)
        )

    matches = compares if regex is None else _regex(regex)

    def test(node: Node) -> bool:
        attrs = (*node.attrs.items(), *operators.uniform_attrs(model, node).items())
        texts = [attribute_text(item) for key, item in attrs if key.lower().replace(" ", "_") == name.lower()]
        return bool(texts) and any(map(matches, texts)) != (relation == "!=")

    return test
