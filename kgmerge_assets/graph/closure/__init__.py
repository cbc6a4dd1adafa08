"""The stages of the closure and of the tables that are made from it."""
