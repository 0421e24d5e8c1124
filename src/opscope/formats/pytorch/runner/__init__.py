"""Runs and times PyTorch modules."""
