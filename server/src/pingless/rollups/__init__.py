"""Precomputes what the dashboards read: each device's medians, and each named period's findings.

Medians cannot be combined, so every choice of period, filters and breakdown has its own. They are kept for each device,
so that an upload recomputes only its own device's, and a deletion removes only those.
"""
