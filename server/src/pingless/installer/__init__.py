"""Installs the programs that Pingless runs for its user, PostgreSQL and Superset, into the user's cache."""
