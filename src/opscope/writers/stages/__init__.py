"""One stage of a split, in the form that its framework runs. Each module has `write_stage(stage)`."""
