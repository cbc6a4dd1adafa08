"""Readers of users' files. Each parses a file once into the stored form that `model/schema.py` describes."""
