"""The analyses of Millsap (2007): predictive against measurement invariance, and selection."""
