"""One reader per file format that ``--data`` accepts."""
