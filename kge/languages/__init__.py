"""Wikidata's languages: codes, scripts, variants and name normalization."""
