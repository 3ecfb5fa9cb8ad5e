"""How many people a study needs, and how small a bias it can detect."""
