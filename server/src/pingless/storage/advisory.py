"""The advisory locks that let one process at a time do a job. Two-part keys cannot clash with devices' locks."""

_PING = 0x70696E67

MIGRATION = (_PING, 1)
RETENTION = (_PING, 5)
IMPORT = (_PING, 6)
ROLLUPS = (_PING, 11)
DASHBOARD_VIEWS = (_PING, 12)
ARCHIVE = (_PING, 13)
ERASURE = (_PING, 14)
