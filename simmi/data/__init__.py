"""Validated responses, and the reader that makes them from files and frames.

`reader` calls the other files in this order:

1. `sources` and `formats/` make a `RawTable` of any input, without judging its cells.
2. `rows/edges` and `rows/long` leave it with a row for each person.
3. `roles` says which column is what; `names` and `missing` understand what the user typed.
4. `items/` chooses the items and scores them.
5. The rest of `rows/` gives each row's group, frequency, weight and cluster.
"""
