"""Multiply-accumulates of PyTorch's operators. Batch axes are optional, so axes count from the end."""

from opscope.formats.pytorch.operators.attrs import weight_slot
from opscope.ir.polynomial import Polynomial
from opscope.operators import formulas
from opscope.operators.reading import Reading, require, size
from opscope.operators.table import Formula, by_name


def _convolution(op: Reading) -> Polynomial:
    weight = op.shape(weight_slot(op), 3)
    is_transposed = "transpose" in op.node.op.lower() or op.flag("transposed")
    tensor = op.shape(0) if is_transposed else op.result()
    return formulas.weights_at_each_position(tensor, 1 - len(weight), [weight])


def _recurrent(op: Reading) -> Polynomial:
    """Each layer and direction uses each of its matrices once a step. Biases are the operands of rank 1."""
    roles = enumerate(op.node.input_names)
    weights = [slot for slot, role in roles if role.startswith(("params", "weight", "w_")) and op.has(slot)]
    if "mkldnn" in op.node.op:
        # Without biases, it repeats the two matrices in their slots.
        weights = weights[:2]
    return formulas.dense(op, [slot for slot in weights if len(op.shape(slot)) == 2])


def _attention(op: Reading) -> Polynomial:
    query = op.shape(0, 2)
    result = op.node.outputs[0].shape if op.node.outputs else None
    # The result has the batch axes that the three operands broadcast to.
    queries = (result if result and None not in result else query)[:-1]
    return formulas.attention(queries, size(op.dim(1, -2)), query[-1], op.dim(2, -1))


def _multi_head_attention(op: Reading) -> Polynomial:
    """The module or its fused kernel: four projections around the attention."""
    query, key, value = (op.shape(slot, 2) for slot in range(3))
    width = query[-1]
    require(not op.has("bias_k") and not op.flag("add_zero_attn"))
    is_batch_first = op.flag("batch_first") or "native" in op.node.op
    keys = size(key[-2] if is_batch_first else key[0])
    projections = size(*query, width, 2) + size(*key, width) + size(*value, width)
    return projections + formulas.attention(query[:-1], keys, width, width)


def _tensordot(op: Reading) -> Polynomial:
    summed = [op.dim(0, axis) for axis in op.integers("dims_self")]
    return size(*op.result(), *summed) if summed else Polynomial()


def _grouped_matmul(op: Reading) -> Polynomial:
    """Each row meets the matrix of one expert."""
    require(len(op.shape(1)) == 3)
    return size(*op.shape(0, 2), op.dim(1, -1))


def _scan_length(op: Reading) -> Polynomial:
    return size(op.dim("xs", 0))


MACS: dict[str, Formula] = by_name(
    {
        """conv1d conv2d conv3d convolution conv_transpose1d conv_transpose2d conv_transpose3d conv1d_relu
            conv2d_relu conv3d_relu""": _convolution,
        """linear NonDynamicallyQuantizableLinear weight_int8pack_mm linear_relu linear_dynamic
            linear_dynamic_fp16""": lambda op: formulas.dense(op, [weight_slot(op)]),
        "bilinear": lambda op: formulas.dense(op, ["weight" if op.has("weight") else 2]),
        "matmul linalg_matmul imatmul mm bmm mv dot vdot int_mm scaled_mm": formulas.matmul,
        "addmm addmv baddbmm": lambda op: formulas.matmul(op, 1, 2),
        "addbmm": lambda op: size(*op.shape(1), op.dim(2, -1)),
        "inner": lambda op: size(*op.shape(0, 1)[:-1], *op.shape(1, 1)),
        "grouped_mm grouped_mm_fallback": _grouped_matmul,
        "tensordot": _tensordot,
        "einsum": lambda op: formulas.einsum(
            op.text("equation" if op.given("equation") else "arg0"),
            [op.shape(slot) for slot in range(len(op.node.inputs))],
        ),
        """scaled_dot_product_attention scaled_dot_product_flash_attention flex_attention
            scaled_dot_product_flash_attention_for_cpu scaled_dot_product_efficient_attention
            scaled_dot_product_cudnn_attention scaled_dot_product_attention_math""": _attention,
        "MultiheadAttention native_multi_head_attention": _multi_head_attention,
        """lstm gru rnn rnn_tanh rnn_relu lstm_cell gru_cell rnn_cell rnn_tanh_cell rnn_relu_cell
            mkldnn_rnn_layer quantized_lstm quantized_gru quantized_lstm_cell_dynamic
            quantized_gru_cell_dynamic quantized_rnn_tanh_cell_dynamic
            quantized_rnn_relu_cell_dynamic""": _recurrent,
    }
)

TRIPS: dict[str, Formula] = {"scan": _scan_length, "map_impl": _scan_length}
