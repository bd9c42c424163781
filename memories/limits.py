"""The limits on input, in characters unless the name says otherwise."""

CONTENT = 64_000
QUERY = 16_000
PROMPT = 2**20
BUDGET = 100_000  # of the context for a prompt
EXCLUDED = 1000  # memories that a conversation has been given
EXCLUDED_FILES = 200
PATH = 1000
REASON = 1000
METADATA_BYTES = 16 * 1024
METADATA_DEPTH = 8
CONDITIONS = 32  # of a filter on metadata
KEY = 200
TAGS = 32
BATCH = 500
RESULTS = 100
RANKED_OFFSET = 1000
LISTED_OFFSET = 1_000_000
HINT = 300  # of a similar memory's content
PROPOSALS = 1000  # of one token, waiting at once
UNUSED_DAYS = 3650
