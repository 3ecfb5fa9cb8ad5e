"""Maximum likelihood under equality constraints, for any likelihood."""
