"""What every model shares: its specification, M0, releases and the scan."""
