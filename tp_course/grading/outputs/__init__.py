"""Write the marks for teachers, students, Moodle and Gradescope."""
