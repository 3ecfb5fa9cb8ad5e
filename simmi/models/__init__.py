"""Model specifications and their fits."""
