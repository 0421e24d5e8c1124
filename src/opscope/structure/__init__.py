"""From the evidence that readers record to groups, in passes that serve every format."""
