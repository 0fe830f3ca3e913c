"""``python -m tp_tme8.exercise``: start or grade the exercise."""

from tp_common.cli import launch
from tp_course.cli import main

if __name__ == "__main__":
    launch(lambda: main("tp_tme8"))
