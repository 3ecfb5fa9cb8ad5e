"""The posterior behind the default verdict: which of one group's parameters differ from the other groups'."""
