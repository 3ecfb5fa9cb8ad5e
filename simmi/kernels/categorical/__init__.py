"""The marginal likelihood of binary items, by quadrature."""
