"""A file for each kind of input. Each makes a `RawTable`."""
