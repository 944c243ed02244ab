"""Turns votes into proposals by agreement, Wikidata's rules and confidence."""
