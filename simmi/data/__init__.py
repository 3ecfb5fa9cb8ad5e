"""Validated responses, and the reader that makes them from files and frames.

`reader` calls the other files in this order:

1. `sources` and `formats/` make a `RawTable` of any input, without judging its cells.
2. `roles` says which column is what; `names` and `missing` understand what the user typed.
3. A reader for each kind of item (`binary_items`, `continuous_items`) scores its columns.
4. A reader for each fact about a row (`groups`, `frequencies`) gives a value for every row.
5. `covariates` questions the columns that were taken for items without being named.
"""
