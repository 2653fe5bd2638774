"""The study's web pages and JSON API."""
