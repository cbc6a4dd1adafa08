"""What is not particular to graphs: paths, URLs, HTTP, threads and Arrow arrays."""
