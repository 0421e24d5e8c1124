"""Questions about a `Model`, and transformations of one. Nothing here knows a file format."""
