"""Which rows are people, and the facts about each: its group, frequency, weight and cluster."""
