"""What teams are worth: intervals, forward folds, comparisons and frontiers."""
