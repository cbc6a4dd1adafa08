"""The files that a project reads: finding, fetching and fingerprinting them."""
