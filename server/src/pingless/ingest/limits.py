"""How much one call may carry."""

# After decompression.
MESSAGE_BYTES = 4 << 20
RECORDS = 10_000
# For each of a batch's tables, and its coverage.
TABLE_ENTRIES = 20_000
TEXT_CHARACTERS = 255
