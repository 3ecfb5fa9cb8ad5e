"""The factor model for continuous indicators, and the regressions that it implies."""
