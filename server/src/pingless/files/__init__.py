"""Files and folders: whole writes, locks, scratch space, object stores, and tables for other programs to open."""
