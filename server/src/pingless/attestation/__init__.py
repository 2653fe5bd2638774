"""Checks Android key attestations: that a device's key belongs to the study's app, on an untampered phone."""
