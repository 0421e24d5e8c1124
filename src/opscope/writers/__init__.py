"""A `Model` in the forms that other tools read."""
