"""Evaluation on WikiKGE-10 and on hidden terms, and training of the confidence model."""
