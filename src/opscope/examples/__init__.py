"""Small built-in models that need no download. Each function returns what `load` and `show` take.

The ONNX models have seeded random weights and run in onnxruntime. Every call builds a new, equal model.
"""

from opscope.examples._networks import control_flow, mlp, resnet, transformer
from opscope.examples._programs import compiler_passes, recursion

__all__ = ["compiler_passes", "control_flow", "mlp", "recursion", "resnet", "transformer"]
