"""The study's tables in PostgreSQL with TimescaleDB."""
