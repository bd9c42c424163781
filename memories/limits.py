"""The limits on input, in characters unless the name says otherwise."""

CONTENT = 64_000
QUERY = 16_000
REASON = 1000
METADATA_BYTES = 16 * 1024
METADATA_DEPTH = 8
TAGS = 32
BATCH = 500
RESULTS = 100
HINT = 300  # of a similar memory's content
