"""Opening files: compression, archives, lines, and the limits on their size."""
