"""Export of a table or RDF input in its own form, with the changes applied and all else kept."""
