"""How far `diagnose` can be trusted. Every study is seeded, so the figures are the same on any machine."""

from bench.server.calibration.simulations import calibration

__all__ = ["calibration"]
