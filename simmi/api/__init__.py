"""The public functions, and their results, which can show themselves."""
