"""Which of a file's arrays are the weights of which layer.

A `.keras` file numbers them, in folders named for classes and attributes. A legacy file names them.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from opscope.formats.keras.hdf5 import Dataset, Hdf5
from opscope.formats.keras.network import Layer, Weight
from opscope.ir.limits import check_nesting

_STATE = ("moving_mean", "moving_variance")
_RENORM_STATE = ("moving_stddev", "renorm_mean", "renorm_stddev")
_KERNEL_SCALES = ("kernel_scale", "zero_point", "g_idx")
_TABLE_SCALES = ("embeddings_scale", "embeddings_zero", "g_idx")
_NOT_LEARNED = (*_STATE, *_RENORM_STATE, *_KERNEL_SCALES, *_TABLE_SCALES, "vector_u")
# Layers whose weights are all adapted or computed, and not learned.
_STATEFUL = ("Normalization", "Discretization", "IntegerLookup", "StringLookup", "TextVectorization")
_ROLES = {
    "Embedding": ("embeddings",),
    "ReversibleEmbedding": ("embeddings", "reverse_embeddings"),
    "LayerScale": ("gamma",),
    "PReLU": ("alpha",),
    "RMSNormalization": ("scale",),
    "Normalization": ("mean", "variance", "count"),
    "Attention": ("scale",),
    "AdditiveAttention": ("scale",),
    "cell": ("kernel", "recurrent_kernel", "bias"),
}
_NOT_WEIGHTS = re.compile(r"optimizer|_?metrics|_?compile_metrics|_?loss_tracker")
_LAYER_LISTS = ("layers", "_layer_checkpoint_dependencies")


class Shelf:
    """The weights of one layer or model. This one is empty, as for a config alone."""

    # Whether the file has no place for the layer, as it is stored with another model.
    is_absent = False

    def shelves_of(self, layers: list[tuple[str, str]]) -> dict[str, "Shelf"]:
        """By name, given the name and class of each layer of a model."""
        return {}

    def weights_of(self, layer: Layer) -> list[Weight]:
        return []

    def unclaimed(self) -> list[Weight]:
        return []


def numbered(class_name: str, counts: Counter[str]) -> str:
    """As Keras names a class's instances: `conv2d`, then `conv2d_1`."""
    letters = re.sub(r"\W", "", class_name.rpartition(">")[2])
    stem = re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", letters).lower()
    counts[stem] += 1
    return stem if counts[stem] == 1 else f"{stem}_{counts[stem] - 1}"


def _weight(role: str, dataset: Dataset, op: str = "") -> Weight:
    leaf = role.rpartition("/")[2]
    is_state = op in _STATEFUL or leaf in _NOT_LEARNED
    return Weight(role, dataset.dtype, dataset.shape, dataset.data, not is_state)


@dataclass
class Folder(Shelf):
    """Of a `.keras` or `.weights.h5` file."""

    key: str = ""
    layer_name: str = ""
    own: dict[int, Dataset] = field(default_factory=dict)
    children: dict[str, "Folder"] = field(default_factory=dict)
    is_absent: bool = False
    is_claimed: bool = False

    @staticmethod
    def of(file: Hdf5) -> "Folder":
        root = Folder()

        def folder_at(parts: list[str]) -> Folder:
            # A model's list of layers is a folder too.
            check_nesting(len(parts) // 2, "the layers of the weights")
            folder = root
            for part in parts:
                key = "layers" if part in _LAYER_LISTS else part
                folder = folder.children.setdefault(key, Folder(key))
            return folder

        # Keras 2 wrote the separator of the system that it ran on.
        for path, attrs in file.attrs.items():
            *parts, last = re.split(r"[/\\]", path)
            if last == "vars":
                folder_at(parts).layer_name = str(attrs.get("name", ""))
        for path, dataset in file.datasets.items():
            parts = re.split(r"[/\\]", path)
            if parts[-2:-1] == ["vars"] and not any(map(_NOT_WEIGHTS.fullmatch, parts)):
                own = folder_at(parts[:-2]).own
                own[int(parts[-1]) if re.fullmatch("[0-9]{1,9}", parts[-1]) else len(own)] = dataset
        return root

    def shelves_of(self, layers: list[tuple[str, str]]) -> dict[str, Shelf]:
        listed = self.children.get("layers", Folder()).children
        # A layer that is also an attribute of its model may be stored under that.
        named = {folder.layer_name: folder for folder in self.children.values()}
        counts: Counter[str] = Counter()
        shelves: dict[str, Shelf] = {}
        for name, op in layers:
            key = numbered(op, counts)
            shelves.setdefault(name, listed.get(key) or named.get(name) or Folder(is_absent=True))
        return shelves

    def weights_of(self, layer: Layer) -> list[Weight]:
        return self._weights("", layer)

    def unclaimed(self) -> list[Weight]:
        return self._weights("", None)

    def _weights(self, prefix: str, layer: Layer | None) -> list[Weight]:
        if self.is_claimed:
            return []
        self.is_claimed = True
        datasets = [self.own[number] for number in sorted(self.own)]
        roles = _roles(layer, self.key, datasets)
        roles += [f"weight_{number}" for number in range(len(roles), len(datasets))]
        op = layer.op if layer else ""
        weights = [
            _weight(prefix + role, dataset, op)
            for role, dataset in zip(roles, datasets, strict=False)
            if role
        ]
        for child in self.children.values():
            is_list = not (child.layer_name or child.own) and child.key == "layers"
            weights += child._weights(
                prefix if is_list else f"{prefix}{child.layer_name or child.key}/", None
            )
        return weights


def _roles(layer: Layer | None, key: str, datasets: list[Dataset]) -> list[str]:
    """Of a layer inside another, only the attribute's name and the shapes are known."""
    op, attrs = (layer.op, layer.attrs) if layer else (key, {})
    ranks = [len(dataset.shape) for dataset in datasets]
    is_quantized = bool(datasets) and "int" in datasets[0].dtype
    if op == "SpectralNormalization":
        # It stores its layer's kernel a second time.
        return ["", "vector_u"][-len(datasets) :]
    if layer is None and re.search(r"(lstm|gru|rnn)_cell(_\d+)?$", key):
        op = "cell"
    if op in _ROLES:
        return [*_ROLES[op], *_TABLE_SCALES * is_quantized]
    if op.startswith("Separable"):
        return ["depthwise_kernel", "pointwise_kernel", "bias"]
    if op.endswith("Normalization"):
        affine = [role for role, flag in (("gamma", "scale"), ("beta", "center")) if attrs.get(flag, True)]
        return [*affine, *_STATE, *_RENORM_STATE] if op == "BatchNormalization" else affine
    if layer is not None and "use_bias" not in attrs and op != "EinsumDense":
        return []
    if ranks and ranks[0] > 1 and (layer or len(ranks) == 1 or (len(ranks) == 2 and ranks[1] < ranks[0])):
        # The scales are one array, or three.
        has_bias = len(ranks) % 2 == 1 if is_quantized else len(ranks) > 1
        return ["kernel", *["bias"] * has_bias, *_KERNEL_SCALES * is_quantized]
    is_norm = ranks in ([1, 1], [1, 1, 1, 1]) and len({dataset.shape for dataset in datasets}) == 1
    return ["gamma", "beta", *_STATE] if is_norm else []


@dataclass
class _Entry:
    """`owner` is the layer of the outermost model. The path names the layers within that."""

    owner: str
    path: list[str]
    dataset: Dataset
    is_claimed: bool = False


@dataclass
class Listing(Shelf):
    """Of a legacy `.h5` file."""

    entries: list[_Entry]
    is_root: bool = False

    @staticmethod
    def of(file: Hdf5) -> "Listing":
        root = "model_weights/" if "model_config" in file.attrs.get("", {}) else ""
        entries = []
        for group, attrs in file.attrs.items():
            # A long list is stored in numbered pieces.
            pieces = sorted(
                (key for key in attrs if key.startswith("weight_names")), key=lambda key: (len(key), key)
            )
            for name in (name for key in pieces for name in attrs[key]) if group.startswith(root) else ():
                path = re.sub(r":\d+$", "", name).split("/")
                entries.append(_Entry(group.removeprefix(root), path, file.datasets[f"{group}/{name}"]))
        return Listing(entries, is_root=True)

    def shelves_of(self, layers: list[tuple[str, str]]) -> dict[str, Shelf]:
        names = {name for name, _ in layers}
        shares = defaultdict(list)
        for entry in self.entries:
            # TensorFlow numbers a name that its session has seen before.
            spelled = [*entry.path[:-1], *(re.sub(r"_\d+$", "", part) for part in entry.path[:-1])]
            shares[entry.owner if self.is_root else next((it for it in spelled if it in names), "")].append(
                entry
            )
        return {name: Listing(shares[name]) for name in names}

    def weights_of(self, layer: Layer) -> list[Weight]:
        weights = []
        for entry in self.entries:
            entry.is_claimed = True
            start = entry.path.index(layer.name) + 1 if layer.name in entry.path[:-1] else -1
            weights.append(_weight("/".join(entry.path[start:]), entry.dataset, layer.op))
        return weights

    def unclaimed(self) -> list[Weight]:
        paths = ((it, it.path if it.owner in it.path else [it.owner, *it.path]) for it in self.entries)
        return [_weight("/".join(path), entry.dataset) for entry, path in paths if not entry.is_claimed]
