"""Models for items with a few possible answers."""
