"""Runs and times TFLite models with LiteRT."""
