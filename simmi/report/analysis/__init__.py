"""What `analyze` shows."""
