"""Reading of entities, detection of their missing terms, and masking for sources."""
