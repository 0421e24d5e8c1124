"""Copying one layer's groups to its equals gives what the passes would."""

import gzip

import onnx
import pytest

import opscope
from opscope import examples, structure
from opscope.structure.shortcut import run_passes_on_few_layers
from tests.structure.checks import assert_well_formed, without_names


def described(model):
    found = structure.Structure(model)
    groups = found.groups[model.main.name]
    return {
        "nodes": [
            (node.id, found.home[node].id, found.roles[node], *(node in nodes for nodes in found.sets))
            for node in model.nodes()
        ],
        "groups": [
            (
                it.id,
                it.name,
                it.class_name,
                it.scope,
                it.label,
                it.is_framed,
                it.parent and it.parent.id,
                {*it.nodes},
            )
            for it in sorted(groups, key=lambda group: group.id)
        ],
        "stacks": [
            ([member.id for member in stack.members], stack.likeness, stack.variants, stack.label)
            for group in groups
            for stack in group.stacks
        ],
    }


def assert_same_either_way(proto, monkeypatch, is_taken=True):
    for model in map(opscope.load, (proto, without_names(proto))):
        assert (run_passes_on_few_layers(model, model.main) is not None) == is_taken
        assert_well_formed(model)
        quick = described(model)
        with monkeypatch.context() as patch:
            patch.setattr(structure, "run_passes_on_few_layers", lambda *_: None)
            assert described(model) == quick


def test_equal_layers(monkeypatch):
    assert_same_either_way(examples.transformer(22), monkeypatch)


@pytest.mark.parametrize("name", ["llama_32", "llama_24_kv_cache"])
def test_exported_decoders(shared, name, monkeypatch):
    data = gzip.decompress((shared / "onnx" / f"{name}.onnx.gz").read_bytes())
    assert_same_either_way(onnx.load_from_string(data), monkeypatch)


@pytest.mark.parametrize("layer", [2, 11, 19])
def test_an_odd_layer_is_not_overlooked(layer):
    proto = examples.transformer(22)
    norm = [node for node in proto.graph.node if node.op_type == "LayerNormalization"][2 * layer]
    norm.ClearField("attribute")
    norm.attribute.append(onnx.helper.make_attribute("epsilon", 0.5))
    ((_, _, variants, _),) = described(opscope.load(proto))["stacks"]
    assert variants == [layer * (number == layer) for number in range(22)]
