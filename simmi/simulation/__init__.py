"""Monte Carlo studies: scenario -> generator -> runner -> store -> metrics."""
