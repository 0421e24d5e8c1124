"""What a format gives so that its models can be run and timed. `running` does all the rest."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from opscope.ir import Model, Node, OpscopeError, Quantization, Value
from opscope.ir.errors import printable, quoted

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
else:
    # Every format's record imports this module, and picking a format needs no NumPy.
    Array = Any

_LONGEST_MESSAGE = 600


@dataclass(frozen=True)
class Job:
    """A live runner is given `source` and `inputs` as the user wrote them; any other, `model` and `feeds`."""

    source: Any
    inputs: Any
    model: Model | None = None
    # An array of the right dtype for each input of the main function.
    feeds: Mapping[Value, Any] = field(default_factory=dict)
    # From the model's result to the number whose gradients are wanted.
    loss: Callable[[Any], Any] | None = None


@dataclass(frozen=True)
class FusedAttention:
    """The operands of an operator that never gives its weights out, as batch × head × position × size."""

    query: Array
    key: Array
    scale: float | None = None
    # Broadcast to the scores, and added to them. A boolean one is true where a query may look.
    mask: Array | None = None
    # Query i sees the keys up to i + causal_offset.
    causal_offset: int | None = None


class Witness(Protocol):
    """Is told of each tensor as it comes to be, and copies what it keeps.

    A key is the tensor's Value. Where the run itself makes the model, it is anything that is the same in
    a second run, and `Outcome.values` says which Value it came to stand for.
    """

    def saw(self, key: Hashable, array: Array, quantization: Quantization | None = None) -> None: ...

    def saw_weight(self, key: Hashable, array: Array, quantization: Quantization | None = None) -> None:
        """It is not copied, as `Value.data` gives it again."""

    def saw_gradient(self, key: Hashable, array: Array) -> None: ...

    def saw_attention(self, key: Hashable, attention: FusedAttention) -> None:
        """`key` is that of the operator's result."""

    def advanced(self, done: int, total: int | None) -> None:
        """So many operators have run."""

    def restart(self) -> None:
        """All that it was told so far was of an attempt that failed."""


class Bystander:
    """A witness that takes down only shapes."""

    def __init__(self) -> None:
        self.shapes: dict[Hashable, tuple[int, ...]] = {}

    def saw(self, key: Hashable, array: Array, quantization: Quantization | None = None) -> None:
        self.shapes[key] = array.shape

    def saw_weight(self, key: Hashable, array: Array, quantization: Quantization | None = None) -> None:
        pass

    def saw_gradient(self, key: Hashable, array: Array) -> None:
        pass

    def saw_attention(self, key: Hashable, attention: FusedAttention) -> None:
        pass

    def advanced(self, done: int, total: int | None) -> None:
        pass

    def restart(self) -> None:
        self.shapes.clear()


@dataclass(frozen=True)
class Failure:
    # None where the runtime refuses the model as a whole.
    node: Node | None
    message: str


def failed(model: Model, failure: Failure) -> OpscopeError:
    node = failure.node
    where = f"failed at {printable(node.op)} {quoted(node.id)}" if node else "cannot be run"
    return OpscopeError(f"{quoted(model.name)} {where}: {printable(failure.message, _LONGEST_MESSAGE)}")


@dataclass(frozen=True)
class Outcome:
    model: Model
    # By output name.
    outputs: dict[str, Any] = field(default_factory=dict)
    values: Mapping[Hashable, Value] | None = None
    failure: Failure | None = None
    # Sentences for the reader, such as what was assumed or could not be seen.
    notes: Sequence[str] = ()
    # The names of the classes, where the model knows them.
    classes: Mapping[int, str] | None = None
    loss: float | None = None


@dataclass(frozen=True)
class Kernel:
    """A piece of work that the profiler timed, and the operators that it does: none if that is not known."""

    name: str
    # One time for each run.
    seconds: Sequence[float]
    nodes: Sequence[Node] = ()


@dataclass(frozen=True)
class Timing:
    model: Model
    # In the order in which they ran.
    kernels: Sequence[Kernel]
    # Whose clock it was, as in "onnxruntime's profiler".
    method: str
    # Real shapes, at least of the inputs, where they are known and the model's may be symbolic.
    shapes: Mapping[Value, tuple[int, ...]] = field(default_factory=dict)
    # Of the tensors that a run makes, where the framework measures it.
    peak_bytes: int | None = None
    notes: Sequence[str] = ()


# Yields once before each run that is to be timed, as often as the caller sees fit.
Rounds = Callable[[], Iterator[int]]


@dataclass(frozen=True)
class Runner:
    """A failure inside the runtime is `run`'s outcome; `time` raises OpscopeError for it."""

    run: Callable[[Job, Witness], Outcome]
    # It warms up, then runs the model once for each item of `rounds()`.
    time: Callable[[Job, Rounds], Timing] | None = None
    # From the events of the JSON file that the framework's profiler wrote.
    read_trace: Callable[[Model, list[dict[str, Any]]], Timing] | None = None
    # Whether it takes the framework's object and inputs, and makes the model from the run.
    is_live: bool = False
    # Whether the model is loaded with the inputs, as it may have no graph without them.
    loads_with_inputs: bool = False
    has_gradients: bool = False
    # Where a tensor's shape does not tell which of its axes holds the channels.
    channels_last: bool = False
