"""Computes every figure from selected attempts. docs/statistics.md defines each."""
