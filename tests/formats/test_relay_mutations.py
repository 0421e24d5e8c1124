"""Any damage to a valid file gives a model or an OpscopeError."""

import json
import random
import re
from contextlib import suppress
from itertools import chain, islice

import pytest

import opscope
from opscope.formats.relay.stages import write_stage
from tests.formats.fuzzing import read_mutant, seeds
from tests.support import RELAY_PROGRAMS

pytestmark = pytest.mark.filterwarnings("ignore:.*InferType")

SMALL = ["adt", "calls", "control_flow", "names", "on_devices", "pipeline", "refs", "scalars", "tuples"]
TOKEN = re.compile(r"[%@]?\w+|\s+|.")
EXTRA = [
    "%0",
    "fn",
    "let ",
    "/*",
    "*/",
    "meta[relay.Constant][9]",
    "9" * 5000,
    "٣",
    "²",
    "\0",
    "'",
    "=>",
    "^",
    "?",
]
ODD_VALUES = [None, -1, 10**30, 1.5, True, "", "x", "-1", "9" * 5000, "٣", [], [[]], {}, ["a"], "\ud800"]


def survives(text, seed):
    """The model, or None if the text was refused."""
    model = read_mutant(text.encode(errors="replace"), seed, format="relay")
    if model is None:
        return None
    seen = set()
    for node in model.nodes():
        seen.add(node)
        assert all(value.producer in seen for value in node.inputs), seed
    json.dumps([node.attrs for node in model.nodes()])
    with suppress(opscope.OpscopeError):
        write_stage(model)
    return model


def mutated_text(text, rng):
    tokens = TOKEN.findall(text)
    code = len(TOKEN.findall(text.partition("#[metadata]")[0]))
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(code if rng.random() < 0.9 else len(tokens))
        source = rng.randrange(code)
        insert = rng.choice([[], [rng.choice(EXTRA)], tokens[source : source + rng.choice([1, 1, 3, 30])]])
        tokens[start : start + rng.choice([0, 1, 1, 4])] = insert
    return "".join(tokens)


def mutated_json(text, rng):
    document = json.loads(text)
    nodes = document["nodes"]
    for _ in range(rng.randint(1, 3)):
        node = rng.choice(nodes)
        holder = rng.choice([node, *(part for part in node.values() if isinstance(part, dict | list))])
        if holder:
            key = rng.choice(list(holder)) if isinstance(holder, dict) else rng.randrange(len(holder))
            index = rng.randrange(len(nodes))
            reference = nodes[index].get("type_key") if key == "type_key" else index
            reference = str(reference) if isinstance(holder, dict) else reference
            holder[key] = reference if rng.random() < 0.7 else json.loads(json.dumps(rng.choice(ODD_VALUES)))
    return json.dumps(document)


@pytest.mark.parametrize("case", SMALL)
@pytest.mark.parametrize(
    ("suffix", "mutated"), [("print.txt", mutated_text), ("relay", mutated_text), ("json", mutated_json)]
)
def test_mutations(case, suffix, mutated):
    text = (RELAY_PROGRAMS / f"{case}.{suffix}").read_text("utf-8")
    original = survives(text, 0)
    assert original is not None
    mutants = [survives(mutated(text, random.Random(seed)), seed) for seed in seeds(40)]
    assert None in mutants, "no damage was refused"
    # Most damage is fatal, so seeds are drawn until some mutants are read and the checks have run.
    more = (survives(mutated(text, random.Random(seed)), seed) for seed in range(len(mutants), 1000))
    read = list(islice(filter(None, chain(mutants, more)), 3))
    assert len(read) == 3, "every mutant was refused"


@pytest.mark.parametrize("case", SMALL)
@pytest.mark.parametrize("suffix", ["print.txt", "relay"])
def test_more_space_and_comments_change_nothing_and_another_operator_does(case, suffix):
    text = (RELAY_PROGRAMS / f"{case}.{suffix}").read_text("utf-8")
    code, mark, metadata = text.partition("#[metadata]")
    original = survives(text, 1)
    padded = code.replace(";\n", " ; // note\n\n").replace("{\n", "{\t\n")
    assert padded != code
    assert not opscope.diff(original, survives(padded + mark + metadata, 1))
    op = next(node.op for node in original.nodes() if node.kind == "op" and f" {node.op}(" in code)
    changed = survives(code.replace(f" {op}(", " mutant(", 1) + mark + metadata, 1)
    assert [node.op for node in changed.nodes()].count("mutant") == 1


@pytest.mark.parametrize("name", ["adt.print.txt", "control_flow.relay", "refs.print.txt", "refs.json"])
def test_a_file_that_is_cut_off_is_refused(name):
    text = (RELAY_PROGRAMS / name).read_text("utf-8").rstrip()
    for end in range(1, len(text), 1 + len(text) // 300):
        with pytest.raises(opscope.OpscopeError):
            opscope.load(text[:end].encode(), format="relay")
