"""``python -m benchmarks [GROUP]``: print a Markdown table for each group."""

import argparse
import subprocess
import sys
from importlib import import_module

from tabulate import tabulate

from tp_common import cli

GROUPS = (
    "inference",
    "speed",
    "shapes",
    "text",
    "features",
    "quality",
    "scaling",
    "usps",
    "networks",
    "commands",
    "exercises",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("group", nargs="?", choices=GROUPS, help="default: all of them")
    if not (group := parser.parse_args().group):
        for group in GROUPS:  # a process each, so that no library's threads disturb the next
            subprocess.run([sys.executable, "-m", "benchmarks", group], check=False)
        return
    module = import_module(f"benchmarks.{group}")
    rows = [row.format_cells() for row in module.measure_rows()]
    headers = ["What", "Measured", "Detail"]
    print(f"## {module.__doc__}\n\n{tabulate(rows, headers, 'github', disable_numparse=True)}\n")


if __name__ == "__main__":
    cli.run_and_exit(main)
