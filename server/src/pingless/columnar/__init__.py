"""Keeps copies of the measurements by column, so that a query asks PostgreSQL only for the rows that are new.

The copies are Parquet files in a table. So they change in the same transactions as the rows, every client of the
database can read them, and erasure reaches them as it reaches any table. Migration 0018 has the tables.
"""
