"""Training of the shipped name models and their reranker. This package is not in the wheel."""
