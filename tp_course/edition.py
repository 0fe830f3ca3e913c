"""The teacher's commands, which the student edition omits."""

from tp_common.edition import Feature

RELEASE = Feature("release", "tp_course.release.student_edition:write_release")
GRADE = Feature("grade", "tp_course.grading.grade:grade_class")
GRADESCOPE = Feature("gradescope", "tp_course.grading.outputs.gradescope:write_autograder")
TEACHER_COMMANDS = {feature.name: feature for feature in (RELEASE, GRADE, GRADESCOPE)}
