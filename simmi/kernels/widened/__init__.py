"""The likelihood of categorical items, widened by asymptotes, testlets and a non-normal trait."""
