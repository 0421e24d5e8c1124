from playwright.sync_api import expect

from tests.formats.onnx_models import parse


def test_the_tooltip_explains_a_short_name(saved):
    proto = parse("""g (float[batch, 1, n] x) => (y) <float[2, 1, 1] w = {1, 2}>
        { strided = Conv <strides = [16]> (x, w) y = NonZero (strided) }""")
    proto.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "p2o.DynamicDimension.1"
    view = saved(proto)
    assert "batch×2×⌈d1/16⌉" in view.texts()
    view.hover_line_below(next(text for text in view.texts() if text.startswith("Conv")))
    expect(view.tooltip).to_contain_text("batch×2×⌈p2o.DynamicDimension.1/16⌉")
    expect(view.tooltip).to_contain_text("d1p2o.DynamicDimension.1")
