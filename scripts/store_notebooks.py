"""Runs notebooks and stores them as they should read on GitHub: with pictures and text, and no widgets.

With no arguments it does so for the whole course.
"""

import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

ROOT = Path(__file__).resolve().parent.parent
COURSE = sorted((ROOT / "notebooks").glob("*.ipynb"))
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def executed(path: Path, folder: Path) -> NotebookNode:
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(
        notebook,
        resources={"metadata": {"path": folder}},
        store_widget_state=False,
        record_timing=False,
        coalesce_streams=True,
    )
    return client.execute()


def for_reading(notebook: NotebookNode) -> NotebookNode:
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        cell.metadata = NotebookNode()
        if cell.cell_type == "code":
            _move_pictures_to_their_widgets(cell.outputs)
            cell.outputs = [output for output in cell.outputs if _reads_without_kernel(output)]
            for output in cell.outputs:
                output.get("data", {}).pop(WIDGET_VIEW, None)
    return notebook


def _move_pictures_to_their_widgets(outputs: list[NotebookNode]) -> None:
    """With no widget to hide it, a picture needs no HTML, which holds it a second time."""
    for widget, picture in pairwise(outputs):
        if "opscope-picture" in picture.get("data", {}).get("text/html", ""):
            widget.data["image/png"] = picture.data["image/png"]
            picture.data.clear()


def _reads_without_kernel(output: NotebookNode) -> bool:
    """Progress bars and logs come on stderr, or as widgets with no picture."""
    if output.output_type == "stream":
        return output.name == "stdout"
    return "image/png" in output.data or bool(output.data and WIDGET_VIEW not in output.data)


def main(paths: list[Path]) -> None:
    for path in paths:
        with tempfile.TemporaryDirectory() as folder:
            nbformat.write(for_reading(executed(path, Path(folder))), path)
        print(f"{path.name}: {path.stat().st_size // 1000} KB")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]] or COURSE)
