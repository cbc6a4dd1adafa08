"""Giving parsed rows their KGX meaning, and storing them."""
