"""Defaults that the library shares with the command line, which must read them without importing much."""

# A phone that was offline for a month has caught up by then.
LATE_UPLOAD_DAYS = 35
ARCHIVE_AFTER_DAYS = LATE_UPLOAD_DAYS
