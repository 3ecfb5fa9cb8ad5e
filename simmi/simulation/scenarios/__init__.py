"""A scenario's keys, the rules that join them, and its grid of cells."""
