"""Precomputes what the dashboards read: each device's medians, and each named period's findings.

Medians cannot be combined, so every choice of period, filters and breakdown has its own. They are kept in parts, one
for each device and period. An upload recomputes only its own device's parts, for the periods that it reaches, and a
deletion removes only those. A refresh goes through these modules in order:

    changes     marks the parts that uploads, imports, retention, `names` and a new day have made stale
    schedule    says which are due, since a large period follows only nightly
    attempts    reads their rows
    scopes      finds the rows that each choice of filters selects
    medians     computes their figures, and `under_load` those of loaded delay and goodput
    storing     writes them
    findings    diagnoses the periods
"""
