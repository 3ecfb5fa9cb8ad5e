"""What `selection` shows."""
