"""Selects a study's attempts, on PostgreSQL, DuckDB or Spark. It computes no statistics."""
