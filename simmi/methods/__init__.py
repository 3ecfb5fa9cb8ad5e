"""A file for each method: data and shared fits in, decisions out."""
