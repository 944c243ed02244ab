"""Entities from tables: CSV, workbooks, Parquet, data frames and lists of rows."""
