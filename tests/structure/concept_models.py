"""Small PyTorch modules for each concept and its near misses, and their forms in other formats."""

import io
import math
import warnings

import pytest

import opscope
from opscope.structure.concepts import find_concepts
from opscope.structure.flow import Flow

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


def concepts_of(source, *arguments):
    """Also checks what holds of all concepts: they nest, and no path leaves one and comes back."""
    model = opscope.load(source, *arguments)
    flow = Flow(model, model.main)
    found, owners = find_concepts(flow), {}
    for concept in found:
        inside = set(concept.nodes)
        assert concept.core
        assert inside.issuperset(concept.core)
        assert all(inside > set(owners[node].nodes) for node in inside if node in owners)
        owners.update(dict.fromkeys(inside, concept))
        after = set()
        for node in flow.nodes:
            if node in inside:
                assert after.isdisjoint(flow.inputs[node])
            elif any(source in inside or source in after for source in flow.inputs[node]):
                after.add(node)
    return found


def as_onnx(module, inputs, opset=14):
    """An old opset, in which norms, activations and attention are spelled out."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(module, inputs, file, dynamo=False, opset_version=opset)
    return pytest.importorskip("onnx").load_from_string(file.getvalue())


def as_relax(module, inputs):
    pytest.importorskip("tvm")
    from tvm.relax.frontend.torch import from_exported_program

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return from_exported_program(torch.export.export(module, inputs))


FORMATS = {"pytorch": torch.export.export, "onnx": as_onnx, "relax": as_relax}


def concepts_in(format, module, *shapes):
    inputs = tuple(torch.randn(shape) if isinstance(shape, tuple) else shape for shape in shapes)
    return concepts_of(FORMATS[format](module.eval(), inputs))


class Formula(nn.Module):
    """`function` takes the module and its inputs. A part is a module, a buffer, or a parameter's shape."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            if isinstance(part, torch.Tensor):
                self.register_buffer(name, part)
            else:
                setattr(self, name, nn.Parameter(torch.randn(part)) if isinstance(part, tuple) else part)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def rotate_halves(x, cos, sin, sign=torch.neg):
    half = x.shape[-1] // 2
    return x * cos + torch.cat([sign(x[..., half:]), x[..., :half]], -1) * sin


def rotate_pairs(x, cos, sin):
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def earlier(length, window=None):
    queries, keys = torch.arange(length)[:, None], torch.arange(length)[None]
    return keys <= queries if window is None else (keys <= queries) & (keys > queries - window)


class Attention(nn.Module):
    """4 heads of 8. `sees` makes the mask from the length."""

    def __init__(self, key_heads=4, sees=None, is_fused=False, axis=-1):
        super().__init__()
        self.q, self.out = nn.Linear(32, 32), nn.Linear(32, 32)
        self.k, self.v = nn.Linear(32, 8 * key_heads), nn.Linear(32, 8 * key_heads)
        self.sees, self.is_fused, self.axis, self.key_heads = sees, is_fused, axis, key_heads

    def heads(self, x, count):
        x = x.view(1, -1, count, 8).transpose(1, 2)
        return x if count == 4 else x[:, :, None].expand(1, count, 4 // count, -1, 8).reshape(1, 4, -1, 8)

    def forward(self, x, other=None):
        other = x if other is None else other
        q, k, v = (
            self.heads(self.q(x), 4),
            *(self.heads(it(other), self.key_heads) for it in (self.k, self.v)),
        )
        mask = self.sees(x.shape[1]) if self.sees else None
        if self.is_fused:
            mixed = F.scaled_dot_product_attention(q, k, v, mask)
        else:
            scores = q @ k.transpose(2, 3) / math.sqrt(8)
            scores = scores if mask is None else scores.masked_fill(~mask, -1e9)
            mixed = scores.softmax(self.axis) @ v
        return self.out(mixed.transpose(1, 2).reshape(1, -1, 32))


def mlp(activation=nn.GELU, width=48):
    return nn.Sequential(nn.Linear(32, width), activation(), nn.Linear(width, 32))


class Encoder(nn.Module):
    """Two layers in BERT's manner."""

    def __init__(self):
        super().__init__()
        self.attention, self.mlp = nn.ModuleList([Attention(), Attention()]), nn.ModuleList([mlp(), mlp()])
        self.norms = nn.ModuleList(nn.LayerNorm(32) for _ in range(4))
        for parameter in self.norms.parameters():
            nn.init.normal_(parameter)

    def forward(self, x):
        for at in range(2):
            x = self.norms[2 * at](x + self.attention[at](x))
            x = self.norms[2 * at + 1](x + self.mlp[at](x))
        return x


class Experts(nn.Module):
    """4 experts, top 2, in the three ways that people write it."""

    def __init__(self, way):
        super().__init__()
        self.way, self.gate = way, nn.Linear(32, 4, bias=False)
        if way == "stacked":
            self.up, self.down = nn.Parameter(torch.randn(4, 32, 48)), nn.Parameter(torch.randn(4, 48, 32))
        else:
            self.experts = nn.ModuleList(mlp(nn.ReLU) for _ in range(4))

    def forward(self, x):
        weights, chosen = self.gate(x).softmax(-1).topk(2)
        if self.way == "stacked":
            results = (x[:, None, None] @ self.up[chosen]).relu() @ self.down[chosen]
            return x + (results[:, :, 0] * weights[..., None]).sum(1)
        total = torch.zeros_like(x)
        for number, expert in enumerate(self.experts):
            if self.way == "dense":
                total = total + (weights * (chosen == number).float()).sum(-1, keepdim=True) * expert(x)
            else:
                rows, slots = torch.where(chosen == number)
                total = total.index_add(0, rows, expert(x[rows]) * weights[rows, slots, None])
        return x + total
