"""Requests that outlast the usual check of their caller: downloads, and checks of the trail."""
