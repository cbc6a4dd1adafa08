"""Entity resolution: from rows that say "these two ids are one thing" to one canonical id for each group."""
