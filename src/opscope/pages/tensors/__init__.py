"""The tensors of a run as the view shows them. The decoder is js/src/graph/tensors.ts."""
