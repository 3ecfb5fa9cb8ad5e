"""Categorical models with testlets or several factors. docs/factors.md gives the method."""
