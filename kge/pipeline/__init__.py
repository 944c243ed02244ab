"""Job execution: reading chunks, querying sources, ranking, and committing the results."""
