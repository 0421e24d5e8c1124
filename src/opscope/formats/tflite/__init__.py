"""TFLite, and Circle, which extends its schema."""

from opscope.formats.record import Format, certain_if, deferred

FORMAT_BY_IDENTIFIER = {b"TFL3": "tflite", b"CIR0": "circle"}


def _format(name: str, title: str) -> Format:
    return Format(
        name,
        title,
        read=deferred(f"{__name__}.reader:read"),
        table=f"{__name__}.operators:TABLE",
        match_content=lambda content: certain_if(FORMAT_BY_IDENTIFIER.get(content.data[4:8]) == name),
        has_files=True,
    )


TFLITE = _format("tflite", "TFLite")
CIRCLE = _format("circle", "Circle")
