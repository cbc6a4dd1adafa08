"""What a stage is, and how its inputs are fingerprinted so that it reruns only when they change."""
