"""Looking ids up in a Node Normalizer or in Babel files."""
