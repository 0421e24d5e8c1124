"""One pass through a model: each operator, layer call and read of a value goes on the tape."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx, nn
from torch.nn.modules.lazy import LazyModuleMixin
from torch.utils import _pytree as pytree

from opscope.formats.heap import Heap
from opscope.formats.pytorch.marks import EXPECTED, PLACE, UNRUNNABLE, Place
from opscope.formats.pytorch.recording.calls import Calls, LayerCall
from opscope.formats.pytorch.recording.frames import Lines
from opscope.formats.pytorch.recording.modes import Operators
from opscope.formats.pytorch.recording.observer import Observer
from opscope.formats.pytorch.recording.outside import Outside
from opscope.formats.pytorch.recording.packed import unpacked_weights
from opscope.formats.pytorch.recording.script import ScriptPlaces
from opscope.formats.pytorch.recording.shadows import Shadows
from opscope.formats.pytorch.recording.tape import Origin, Read, Tape
from opscope.formats.pytorch.recording.traits import Traits, sizing_operands, traits_of
from opscope.formats.pytorch.recording.undo import Undo
from opscope.formats.pytorch.state import ready_for_inference
from opscope.formats.pytorch.tree import Held, ModuleTree, joined
from opscope.ir.scopes import scope_path

_aten = torch.ops.aten
# Each trim costs page faults later, so only a large run has many.
_BYTES_BETWEEN_TRIMS = 32_000_000
_UNUSUAL_LAYERS = (torch.jit.ScriptModule, fx.GraphModule, LazyModuleMixin)


@dataclass
class Stop:
    """Where an exception was first seen. `node` is the operator that raised it, if one did."""

    error: Exception
    # What it has become on its way out.
    raised: Exception
    layer: LayerCall
    node: fx.Node | None
    arguments: Any
    # Inside one of PyTorch's functions, and not in the model's own code.
    is_in_function: bool


class Recorder:
    def __init__(
        self, tree: ModuleTree, lines: Lines, observer: Observer, cleanup: ExitStack, keep_mode: bool
    ) -> None:
        self.tree, self.lines, self.observer = tree, lines, observer
        self._cleanup, self._keep_mode = cleanup, keep_mode
        self.tape, self.calls, self.undo = Tape(), Calls(tree), Undo()
        self.operators = Operators(self._operator)
        self.shadows = Shadows() if any(each.is_meta for each in tree.parameters()) else None
        self.reads: list[Read] = []
        self.outside = Outside(self.tape)
        self.stop: Stop | None = None
        # Export would draw something that this does not: regions, symbolic sizes, autocast.
        self.differs_from_export = False
        # Export is sure to fail.
        self.defeats_export = False
        self.uses_threads = False
        self.is_paused = False
        self._has_regions = False
        self._heap = Heap(_BYTES_BETWEEN_TRIMS)
        self._thread = threading.get_ident()
        self._script: ScriptPlaces | None = None
        self._packed: dict[int, list[fx.Node]] = {}

    def add_weight(self, weight: Held) -> fx.Node:
        node = self.tape.add_weight(weight, self.calls.stack[-1].path)
        if not nn.parameter.is_lazy(weight.content):
            self.observer.given(node, weight.content)
        return node

    def place(self) -> Place:
        layer = self.calls.stack[-1]
        return Place(layer.serials, layer.scope, self.lines.of_operator())

    def operand(self, value: Any) -> Any:
        """`value` with nodes in place of its tensors."""
        if isinstance(value, torch.Tensor):
            return self.tape.node_of(value) or self._foreign(value)
        if isinstance(value, list | tuple):
            members = [self.operand(member) for member in value]
            is_packed = bool(value) and isinstance(value[0], torch.ScriptObject)
            return [node for weights in members for node in weights] if is_packed else members
        return self._unpack(value) if isinstance(value, torch.ScriptObject) else value

    def layer(self, call: Callable[..., Any], module: nn.Module, args: Any, kwargs: Any) -> Any:
        if threading.get_ident() != self._thread:
            self.uses_threads |= id(module) in self.tree.paths
            return call(module, *args, **kwargs)
        if self.is_paused:
            return call(module, *args, **kwargs)
        if id(module) not in self.tree.paths:
            self.aside(self._adopt, module)
        self.calls.enter(module)
        script = self._script
        try:
            if isinstance(module, _UNUSUAL_LAYERS):
                self.aside(self._prepare, module, args, kwargs)
            return call(module, *args, **kwargs)
        except Exception as error:
            self.note(error, None, (args, kwargs))
            raise
        finally:
            self._script = script
            self.calls.stack.pop()

    def _operator(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        traits = traits_of(func)
        if self.is_paused or traits.is_ignored:
            return func(*args, **kwargs)
        if func is _aten.lift_fresh.default and self.outside.may_give_new_tensor():
            gap = self.outside.come_back(args[0], self.place(), self.lines.innermost())
            self.observer.ran(gap, (), {}, args[0])
            return args[0]
        if isinstance(func, torch._ops.HigherOrderOperator):
            self.differs_from_export = self._has_regions = True
            if traits.name in ("cond", "while_loop"):
                return self._follow(traits.name, *args)
        operands = tuple(map(self.operand, args))
        if func is _aten.item.default and self.tape.origin_of([operands[0]]) is Origin.LITERAL:
            return self.real(args[0]).item()
        keywords = {name: self.operand(value) for name, value in kwargs.items()}
        target = _aten.lift_fresh_copy.default if func is _aten.lift_fresh.default else func
        place = self._script.place(func, operands) if self._script else self.place()
        node = self.tape.add_call(target, traits_of(target).name, operands, keywords, place)
        origin = Origin.VARIABLE if traits.is_random else self.tape.origin_of(node.all_input_nodes)
        sizing = sizing_operands(traits, args) if traits.may_be_sized_by_values else []
        written = self._protect(traits, args, kwargs) if traits.written else []
        self.observer.starts(node)
        try:
            if self.shadows is None:
                result = func(*args, **kwargs)
            else:
                result = self.shadows.run(func, args, kwargs, traits.reads or bool(sizing), written)
        except Exception as error:
            self.note(error, node, (args, kwargs))
            raise
        if traits.is_dropout and result is args[0]:
            result = _aten.alias.default(result)
        self.tape.set_result(node, result, origin)
        if type(result) is torch.Tensor and result.is_cpu:
            self._heap.passed(result.numel() * result.element_size())
        self.differs_from_export |= traits.is_lazy_view
        if traits.reads or sizing:
            self._read(node, traits, result, self.tape.origin_of(self.operand(sizing)) if sizing else origin)
        if isinstance(func, torch._ops.HigherOrderOperator):
            node.meta[UNRUNNABLE] = "runs a function that was not recorded"
        if self._packed and any(isinstance(each, torch.ScriptObject) for each in pytree.tree_leaves(args)):
            node.meta[UNRUNNABLE] = "has packed weights"
        self.observer.ran(node, args, kwargs, result)
        return result

    def aside(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Do what is not part of the model's own work."""
        was_paused, self.is_paused = self.is_paused, True
        try:
            return work(*args, **kwargs)
        finally:
            self.is_paused = was_paused

    def note(
        self, error: Exception, node: fx.Node | None, arguments: Any, is_in_function: bool = False
    ) -> None:
        earlier = self.stop
        # TorchScript, which catches nothing, raises an error of its own in place of the operator's.
        if earlier and node is None and (self._script or earlier.raised in (error, error.__cause__)):
            earlier.raised = error
            return
        self.forget_stop()
        layer = self.calls.stack[-1]
        if self._script and node is not None:
            scope = node.meta[PLACE].scope
            layer = LayerCall(
                self.tree.modules.get(scope_path(scope)), scope_path(scope), scope, layer.serials
            )
        self.stop = Stop(error, error, layer, node, arguments, is_in_function)

    def forget_stop(self) -> None:
        """The model has caught that exception, and gone on."""
        if self.stop is not None and self.stop.node is not None:
            self.tape.graph.erase_node(self.stop.node)
        self.stop = None

    def _protect(self, traits: Traits, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[torch.Tensor]:
        given = [args[at] if at < len(args) else kwargs.get(name) for at, name in traits.written]
        members = [each for one in given for each in (one if isinstance(one, list | tuple) else [one])]
        written = [each for each in members if isinstance(each, torch.Tensor)]
        for tensor in written:
            self.before_write(tensor)
        return written

    def before_write(self, tensor: torch.Tensor) -> None:
        if self.operand(tensor).meta["val"].memory not in self.tape.own_memory:
            self.undo.before_write(tensor)

    def real(self, tensor: torch.Tensor) -> torch.Tensor:
        return self.shadows.real(tensor) if self.shadows else tensor

    def _read(self, node: fx.Node, traits: Traits, result: Any, origin: Origin) -> None:
        self.differs_from_export = True
        if origin is not Origin.VARIABLE:
            return
        self.defeats_export |= traits.name in ("is_nonzero", "equal", "allclose") and not self._has_regions
        if traits.reads:
            node.meta[EXPECTED] = repr(result)
            outcome = f"{result:.4g}" if isinstance(result, float) else str(result)
        else:
            shape = pytree.tree_leaves(result)[0].shape
            node.meta[EXPECTED] = repr(shape)
            outcome = f"size {'×'.join(map(str, shape))}"
        span = node.meta[PLACE].span if self._script else self.lines.innermost()
        self.reads.append(Read(node, outcome, span))

    def _follow(self, name: str, *args: Any) -> Any:
        """Control flow that export keeps as regions, along the path that this run takes."""
        with self.operators.listening():
            if name == "cond":
                is_true, if_true, if_false, operands = args
                return (if_true if is_true else if_false)(*operands)
            goes_on, body, carried, others = args
            while goes_on(*carried, *others):
                carried = body(*carried, *others)
            return tuple(carried)

    def _foreign(self, tensor: torch.Tensor) -> fx.Node:
        op = "parameter" if isinstance(tensor, nn.Parameter) else "constant"
        self.undo.watch([tensor] if tensor.requires_grad else [])
        return self.add_weight(self.tree.weights.get(id(tensor)) or Held("", op, tensor))

    def _unpack(self, packed: torch.ScriptObject) -> list[fx.Node]:
        self.defeats_export = True
        if hash(packed) not in self._packed:
            path = self.calls.stack[-1].path
            self._packed[hash(packed)] = [
                self.add_weight(Held(joined(path, name), "parameter", tensor))
                for name, tensor in unpacked_weights(packed).items()
            ]
        return self._packed[hash(packed)]

    def _adopt(self, module: nn.Module) -> None:
        weight = next(ModuleTree(module).parameters(), None)
        # A layer that `forward` has just made is part of what it computes.
        if weight is not None and (nn.parameter.is_lazy(weight) or self.tape.node_of(weight) is None):
            self.tree.adopt(module)
            self._cleanup.enter_context(
                ready_for_inference(ModuleTree(module).parts(), False, self._keep_mode)
            )

    def _prepare(self, module: nn.Module, args: Any, kwargs: Any) -> None:
        if isinstance(module, torch.jit.ScriptModule):
            self.defeats_export = True
            self._script = ScriptPlaces(module, self.calls.stack[-1], self.place().span)
        elif isinstance(module, fx.GraphModule):
            # Its nodes may say which layers they came from.
            self.differs_from_export = True
        elif isinstance(module, LazyModuleMixin) and hasattr(module, "_initialize_hook"):
            module._infer_parameters(module, args, kwargs)
