"""The study's HTTP side."""
