"""TFLite, and Circle, which extends its schema."""

from opscope.formats.record import Format, certain_if, deferred
from opscope.formats.runner import Runner

FORMAT_BY_IDENTIFIER = {b"TFL3": "tflite", b"CIR0": "circle"}


def _format(name: str, title: str, runner: Runner | None = None) -> Format:
    return Format(
        name,
        title,
        read=deferred(f"{__name__}.reader:read"),
        table=f"{__name__}.operators:TABLE",
        match_content=lambda content: certain_if(FORMAT_BY_IDENTIFIER.get(content.data[4:8]) == name),
        has_files=True,
        infer_again=deferred(f"{__name__}.inference:infer_again"),
        runner=runner,
    )


_LITERT = Runner(
    run=deferred(f"{__name__}.runner.values:run"),
    time=deferred(f"{__name__}.runner.times:time"),
    channels_last=True,
)
TFLITE = _format("tflite", "TFLite", _LITERT)
CIRCLE = _format("circle", "Circle")
