"""Entities from RDF files and SPARQL endpoints. Only `detection` works without the `rdf` extra."""
