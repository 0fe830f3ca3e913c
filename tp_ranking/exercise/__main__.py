"""``python -m tp_ranking.exercise``: start or grade the exercise."""

from tp_common.cli import run_and_exit
from tp_course.cli import main

if __name__ == "__main__":
    run_and_exit(lambda: main("tp_ranking"))
