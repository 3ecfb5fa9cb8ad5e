"""From a cell to its true model, and from that to data."""
