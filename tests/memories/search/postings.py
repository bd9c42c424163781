import numpy as np

from memories.search.keywords import FREQUENCY_SHIFT, ID_SHIFT, KeywordSearch


def search_of(rows, query, memory_count=100, mean_length=30):
    """Each row is a term's position in the query, a memory's id, the term's frequency in it, and its length."""
    terms, ids, frequencies, lengths = np.array(rows, np.int64).reshape(-1, 4).T
    packed = ids << ID_SHIFT | frequencies << FREQUENCY_SHIFT | lengths
    postings = [np.sort(packed[terms == position]) for position in range(len(query))]
    return KeywordSearch(postings, query, memory_count, mean_length)
