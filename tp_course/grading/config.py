"""The settings of a grading run."""

from dataclasses import dataclass
from pathlib import Path

GRADESCOPE_MEMORY_MB = 576  # with the grader's own process, within the service's default of 768 MB


@dataclass(frozen=True, kw_only=True)
class GradingConfig:
    """The options of ``exercise grade``, which docs/teaching.md describes."""

    submissions_path: Path | None
    output_path: Path
    scheme_path: Path | None = None
    worksheet_path: Path | None = None
    gradescope_path: Path | None = None
    selected_names: tuple[str, ...] = ()
    removed_keys: tuple[str, ...] = ()
    seed: int | None = None
    language: str | None = None
    timeout_seconds: float | None = None
    memory_mb: int | None = None
    job_count: int | None = None
    is_trusted: bool = False
    sandbox_user: str | None = None
