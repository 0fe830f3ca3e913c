"""Grade a class: check each submission in a sandbox, and write the marks."""
