"""The parts of the benchmark that time the relay and the agent. They run inside the lab."""
