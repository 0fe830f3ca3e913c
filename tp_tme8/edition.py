"""The parts of this package that the student edition omits."""

from tp_common.edition import NEEDS_SOLUTION, Feature

SOLUTION = Feature("solution", "tp_tme8.lab.package_adapter:PackageAdapter", error=NEEDS_SOLUTION)
EXPLANATIONS = Feature("explanations", "tp_tme8.lab.explanations:EXPLANATIONS")
EXTENSIONS = Feature("extensions", "tp_tme8.lab.extensions:add_extensions")
