"""Validated responses, and the reader that makes them from files."""
