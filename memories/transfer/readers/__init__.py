"""Turning files into rows that have commit's fields. Nothing here touches the database."""
