"""From stored replications to error rates, power and tables."""
