"""What is known of each operator: its family, its attributes under plain names, and its cost.

Each format has one table (`table.Table`), and the functions here look a node up in it. They import no
framework and never raise on an odd or malformed node: they give less, and never a wrong figure.
"""

from opscope.ir.polynomial import Polynomial
from opscope.operators.facts import description, family, flow, shape_only_operands, uniform_attrs
from opscope.operators.parameters import is_parameter, parameter_count
from opscope.operators.primitives import primitive
from opscope.operators.sizes import value_bytes
from opscope.operators.table import FAMILIES
from opscope.operators.titles import title
from opscope.operators.work import macs, output_bytes

__all__ = [
    "FAMILIES",
    "Polynomial",
    "description",
    "family",
    "flow",
    "is_parameter",
    "macs",
    "output_bytes",
    "parameter_count",
    "primitive",
    "shape_only_operands",
    "title",
    "uniform_attrs",
    "value_bytes",
]
