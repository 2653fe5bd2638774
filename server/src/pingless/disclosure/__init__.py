"""Decides what may leave the research team, and publishes it."""
