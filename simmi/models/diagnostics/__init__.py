"""How well a model fits, and how much a bias matters."""
