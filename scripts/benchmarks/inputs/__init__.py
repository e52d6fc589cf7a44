"""Makers of data and models. They run in workers, and return plain values."""
