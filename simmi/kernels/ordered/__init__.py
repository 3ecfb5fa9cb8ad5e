"""The likelihood of graded and partial-credit items."""
