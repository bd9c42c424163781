from orgtree.bulk_reads import attachment
from orgtree.bulk_reads import bulk_read as long_request

__all__ = ["attachment", "long_request"]
