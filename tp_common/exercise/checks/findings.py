"""Describe what the worker observed while it ran a failing case."""

from tp_common.exercise.checks.error_patterns import format_location
from tp_common.exercise.rpc.messages import Finding
from tp_common.i18n import N_, _

_LOGIC_ERRORS = {
    "global array": N_(
        "{location} reads the global array `{subject}`, which is not part of this input. Use the "
        "task's arguments instead."
    ),
    "list comparison": N_(
        "{location} compares the list `{subject}` with a number, which gives a single True or "
        "False. Convert the list with np.array first."
    ),
    "broadcast": N_(
        "{location} combines shapes ({subject}, 1) and ({subject},), which NumPy broadcasts to "
        "({subject}, {subject}). Keep both one-dimensional."
    ),
}
_FLOAT_ERRORS = {
    "overflow": N_("{location} overflows to infinity."),
    "division by zero": N_("{location} divides by zero, or takes the logarithm of zero."),
    "invalid value": N_(
        "{location} produces NaN, as inf / inf, 0 * inf or the logarithm of a negative number do."
    ),
}


def describe_logic_errors(findings: list[Finding]) -> list[str]:
    """Return a sentence for each finding that can explain any incorrect result."""
    return _describe_findings(findings, _LOGIC_ERRORS)


def describe_float_errors(findings: list[Finding]) -> list[str]:
    """Return a sentence for each finding that can explain a result that is not finite."""
    return _describe_findings(findings, _FLOAT_ERRORS)


def _describe_findings(findings: list[Finding], templates: dict[str, str]) -> list[str]:
    return [
        _(templates[finding.kind], location=_locate_finding(finding), subject=finding.subject)
        for finding in findings
        if finding.kind in templates
    ]


def _locate_finding(finding: Finding) -> str:
    is_in_session = not finding.source_line
    location = format_location(finding.file, finding.line_number, is_in_session)
    return location if is_in_session else f"`{finding.source_line}` ({location})"
