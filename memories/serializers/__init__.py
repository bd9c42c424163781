"""Requests and answers, as every door reads and writes them."""
