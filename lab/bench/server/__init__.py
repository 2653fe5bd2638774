"""The parts of the benchmark that time the server, on synthetic studies."""
