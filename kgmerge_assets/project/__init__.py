"""`kgmerge.yaml` as typed settings, and the files that it names."""
