"""PyTorch modules, exported programs and fx graphs.

A module is run and recorded (`recording`), or exported where that draws more (`tracing` chooses). Either
gives an fx graph, which is rewritten so that no operator depends on a side effect (`writes`), and turned
into nodes (`convert`). Files are refused unread, with no import of torch: all its formats can hold a pickle.
"""

from pathlib import PurePath
from typing import Any

from opscope.formats.content import Content
from opscope.formats.foreign import TAIL_BYTES
from opscope.formats.options import Options, import_framework
from opscope.ir import Model, OpscopeError
from opscope.ir.errors import printable


def read(source: Any, options: Options) -> Model:
    if isinstance(source, Content):
        raise OpscopeError(_advice_for_file(source))
    import_framework("torch", "torch")
    from opscope.formats.pytorch.sources import read_object

    return read_object(source, options)


def _advice_for_file(content: Content) -> str:
    located = content.folder / content.name if content.folder else PurePath("model.pt")
    path = printable(repr(str(located)), limit=1000)
    members = content.data[-TAIL_BYTES:] if content.data.startswith(b"PK") else b""
    if b"archive_format" in members or b"serialized_exported_program" in members or located.suffix == ".pt2":
        what, line = "an exported PyTorch program", f"opscope.show(torch.export.load({path}))"
    elif b"/constants.pkl" in members:
        what, line = "a TorchScript archive", f"opscope.show(torch.jit.load({path}), example_inputs)"
    else:
        what = "a pickle, as torch.save writes"
        line = (
            f"opscope.show(torch.load({path}, weights_only=False), example_inputs)\n"
            "If it holds only weights (a state dict), build the module and run: "
            f"model.load_state_dict(torch.load({path})); opscope.show(model, example_inputs)"
        )
    return (
        f"it is {what}. Loading it can run any code, so opscope never does. If you trust the file, "
        f"run: {line}"
    )
