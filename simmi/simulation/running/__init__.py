"""What is left to compute, and computing it on many cores."""
