"""A file for each kind of item. The generator and the fit share its definition."""
