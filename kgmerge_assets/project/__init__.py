"""Loading a project, and discovering its sources."""
