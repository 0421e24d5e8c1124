"""Values, gradients, comparisons and profiles, from whatever a format's runner gives (`formats.runner`)."""
