"""Try small edits of the student's own functions, so that `hint` can locate a mistake."""
