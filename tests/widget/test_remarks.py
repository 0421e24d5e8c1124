"""What a model carries beside its graph reaches the pictures."""

import opscope
from opscope.ir.remarks import Remarks


def test_a_notice_stays_with_copies_and_is_text_in_a_picture(tmp_path):
    model = opscope.load(opscope.examples.transformer())
    model._remarks = Remarks(notices=("Input assumed: <b>1×3</b>",))
    for source in (model, opscope.load(model, fill_spans=True), opscope.split(model, stages=2)):
        opscope.show(source).save(tmp_path / "x.svg")
        assert "Input assumed: &#60;b&#62;1×3" in (tmp_path / "x.svg").read_text()
