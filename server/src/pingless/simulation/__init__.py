"""Synthetic studies, whose faults are known. Every name in them is invented."""

from pingless.simulation.attempts import generate
from pingless.simulation.faults import FAULTS, TROUBLES, Fault
from pingless.simulation.scenario import Scenario
from pingless.simulation.store import simulate
from pingless.storage.database import open_database

__all__ = ["FAULTS", "TROUBLES", "Fault", "Scenario", "generate", "open_database", "simulate"]
