"""Coverage statistics, the run report and charts."""
