"""Sampling weights and clusters. The weights are in the likelihood; this is what they and clusters do to errors."""
