"""Computes every figure from selected attempts. docs/reference/statistics.md defines each."""
