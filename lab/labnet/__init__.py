"""The lab, as seen by the tests, the demo and the benchmark that run inside it."""
