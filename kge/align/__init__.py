"""Name alignment across languages: a scorer computes similarities, a matcher selects pairs."""
