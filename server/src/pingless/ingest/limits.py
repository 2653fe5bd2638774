"""How much one call may carry, and how long it may wait."""

# After decompression.
MESSAGE_BYTES = 4 << 20
# For every call but `Upload`.
SMALL_MESSAGE_BYTES = 16 << 10
RECORDS = 10_000
# For each of a batch's tables, and its coverage.
TABLE_ENTRIES = 20_000
# A record's names together, in UTF-8.
RECORD_TEXT_BYTES = 1500
# Further proofs of networks are ignored.
SESSION_PROOFS = 40
BATCH_PROOFS = 50_000
DISTINCT_PROOFS = 2_000
# For a batch's or a session's number.
BIGINT_MAX = 2**63 - 1

# An agent gives up after 30 s of silence.
WAITING_S = 25
