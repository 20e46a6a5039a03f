"""The quality rules that are not plain agreements, each as a `Constraint`."""
