"""The server and tools of a Pingless study.

The library is the names in the `__all__` of `pingless.analysis` (with its `charts`), `pingless.exchange`,
`pingless.reports` and `pingless.simulation`. Every other module may change in any release.
"""
