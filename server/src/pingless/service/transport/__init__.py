"""Connections and the bytes on them, within one bound on memory. It knows nothing of a study."""
