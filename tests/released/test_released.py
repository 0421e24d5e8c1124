"""A program written against a release keeps working, and the files that it stored still open."""

import gzip
import json

import pytest

import opscope
from tests.released import record
from tests.released.samples import IN_SHARED, OWN

RELEASE = "97e0941"
RECORD = json.loads(gzip.decompress((record.FOLDER / f"{RELEASE}.json.gz").read_bytes()))


@pytest.mark.parametrize("name", RECORD["signatures"])
def test_a_released_call_is_still_valid(name):
    then, now = RECORD["signatures"][name], record.signatures()[name]
    added = [parameter for parameter in now if parameter not in then]
    assert [parameter for parameter in now if parameter in then] == then
    positional = [parameter for parameter in then if parameter[1] == "POSITIONAL_OR_KEYWORD"]
    assert now[: len(positional)] == positional
    assert all(default is not None for _, _, default in added)


def test_the_traits_and_their_defaults():
    assert RECORD["traits"].items() <= record.traits().items()


def test_the_flags_and_their_choices():
    now = record.flags()
    assert set(RECORD["flags"]) <= set(now)
    assert all(set(choices) <= set(now[flag]) for flag, choices in RECORD["flags"].items())


@pytest.mark.parametrize("name", OWN)
def test_ids_scopes_and_group_paths(name):
    then, model = RECORD["samples"][name], opscope.load(*OWN[name]())
    assert record.places(model) == then["places"]
    assert sorted(opscope.cost(model).by_scope) == then["by_scope"]
    view = opscope.show(model, expanded=then["groups"])
    # A stretch of loose operators now goes by the id of the group that holds its start.
    assert {path for path in then["groups"] if not path.endswith("…")} <= set(view.expanded)


@pytest.mark.parametrize("name", IN_SHARED)
def test_ids_and_scopes_of_real_models(shared, name):
    assert record.digest(record.places(opscope.load(*IN_SHARED[name]()))) == RECORD["shared"][name]


@pytest.mark.parametrize("name", RECORD["files"])
def test_a_stored_file_opens_whole(name, tmp_path):
    model = opscope.load(record.FOLDER / RELEASE / name)
    assert record.digest(record.described(model)) == RECORD["files"][name]
    opscope.show(model).save(tmp_path / "view.svg")
    assert "<text" in (tmp_path / "view.svg").read_text(encoding="utf-8")
