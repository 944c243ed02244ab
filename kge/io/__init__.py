"""Files, compression, tables, HTTP, retries and database connections."""
