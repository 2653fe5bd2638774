"""Figures computed from a study's measurements."""
