"""What JAX and StableHLO share: XLA's operators, JAX's name stacks, and its names for arguments."""
