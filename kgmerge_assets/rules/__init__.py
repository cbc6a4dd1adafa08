"""The merge rules, as SQL over relations. Nothing here knows files, Dagster or the terminal."""
