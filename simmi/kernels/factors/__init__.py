"""The likelihood of categorical items with testlets or several factors. docs/factors.md gives the method."""
