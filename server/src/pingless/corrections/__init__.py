"""The operator's corrections to networks' names and to parties, and the tracker lists."""
