"""The likelihood of continuous indicators."""
