"""A model or a result, with its marks and series, as the wire format."""
