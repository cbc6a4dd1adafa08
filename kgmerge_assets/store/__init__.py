"""What lasts between builds: cached stage outputs, their fingerprints, and the published release."""
