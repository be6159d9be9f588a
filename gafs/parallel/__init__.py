"""Worker processes, clusters and thread limits."""
