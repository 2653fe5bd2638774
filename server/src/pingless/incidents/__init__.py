"""Keeps a study's incidents, and tells its team of them. docs/reference/incidents.md describes what they see.

`weeks` finds troubles in fixed windows of days, and `stitching` joins them into episodes, which depend on the rows
alone and not on when they came. `revising` gives the episodes their lasting ids. The last two need no database.
"""
