"""Which columns are items, and their scores. The ways in are `categorical`, `keyed` and `continuous`."""
