"""The commands that a student runs in an exercise directory."""
