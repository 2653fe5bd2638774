"""Accepts connections and serves HTTP/2 on them, within one budget of memory. It knows nothing of a study."""
