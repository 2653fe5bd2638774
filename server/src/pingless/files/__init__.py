"""Files and folders: atomic writes, locks, scratch space, object stores, and tables for other programs to open."""
