"""What the default verdict takes an unbiased test to be: M0, widened where the answers call for it."""
