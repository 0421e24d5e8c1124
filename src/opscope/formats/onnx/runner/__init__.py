"""Runs and times ONNX models with onnxruntime."""
