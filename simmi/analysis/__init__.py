"""Everything that `simmi analyze` finds out about one data set."""
