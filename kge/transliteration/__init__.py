"""Models of how a language writes names and descriptions, trained on a knowledge graph."""
