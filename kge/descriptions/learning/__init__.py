"""Training of a `DescriptionModel` on existing descriptions."""
