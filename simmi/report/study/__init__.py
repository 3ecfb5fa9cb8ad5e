"""What `run` and `report` show."""
