"""Find the files that may be the answer, among those that a student keeps or submits."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath

from tp_common.exercise.source import Source, decode_code, read_source
from tp_common.exercise.spec import Lab
from tp_common.exercise.worker import PACKAGES
from tp_common.exercise.worker.loader.stubs import find_stubs
from tp_common.i18n import _

CODE_SUFFIXES = (".py", ".ipynb", ".pyw")
MAX_CODE_BYTES = 2**26
MAX_DATA_BYTES = 2**20  # larger files other than code are ignored
_RENAMED_CODE_SUFFIXES = ("", ".txt", ".json")  # browsers and mail clients add these
_IGNORED_NAMES = (
    "__macosx",
    "__pycache__",
    "site-packages",
    "node_modules",
    "thumbs.db",
    "desktop.ini",
)
_PROJECT_DIRECTORIES = (*PACKAGES, "tests", "benchmarks", "docs", "build")
_MAX_SEARCH_DEPTH, _MAX_SEARCHED_FILES = 3, 2000  # limits of the search for helper files

Files = dict[PurePosixPath, bytes]


def is_ignored_name(name: str) -> bool:
    """Return whether a file or directory of this name was created by a system or a tool."""
    return (name.startswith(".") and name != "..") or name.lower() in _IGNORED_NAMES


def iter_files(directory: Path, max_depth: int = 99) -> Iterator[Path]:
    """Yield the regular files under `directory`, without following links."""
    for root, directories, names in os.walk(directory):
        is_pruned = (
            len(Path(root).parts) - len(directory.parts) >= max_depth or "pyvenv.cfg" in names
        )
        directories[:] = (
            [] if is_pruned else sorted(name for name in directories if not is_ignored_name(name))
        )
        paths = (Path(root, name) for name in sorted(names) if not is_ignored_name(name))
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def find_local_answers(lab: Lab, path: Path) -> list[Source]:
    """Return the source of the file `path`, or the candidate answers directly in that directory."""
    directory = path if path.is_dir() else path.parent
    code_paths = (
        [p for p in path.iterdir() if p.suffix.lower() in CODE_SUFFIXES]
        if path.is_dir()
        else [path]
    )
    code_paths = [
        code_path
        for code_path in code_paths
        if code_path == path or (code_path.is_file() and not is_ignored_name(code_path.name))
    ]
    files = {
        PurePosixPath(code_path.name): _read_prefix(code_path, MAX_CODE_BYTES)
        for code_path in code_paths
    }
    files |= _read_mentioned_files(directory, b" ".join(files.values()).replace(b"\0", b""))
    if not code_paths:
        name = f"{lab.stem}.py"
        raise ValueError(_("there is no {name} in {directory}", name=name, directory=directory))
    return find_candidate_answers(
        lab, files, [], code_paths=[PurePosixPath(code_path.name) for code_path in code_paths]
    )


def attach_local_files(source: Source, directory: Path) -> Source:
    """Return `source` with the modules and the data files under `directory` that it mentions."""
    files = _read_mentioned_files(directory, source.text.encode(errors="replace"))
    return _attach_dependencies(source, exclude_project_files(files))


def _read_mentioned_files(directory: Path, code_text: bytes) -> Files:
    """Return the small modules under `directory`, and the other files that `code_text` names."""
    files = {}
    for file in islice(iter_files(directory, _MAX_SEARCH_DEPTH), _MAX_SEARCHED_FILES):
        is_needed = file.suffix == ".py" or file.name.encode(errors="replace") in code_text
        with suppress(OSError):
            if is_needed and file.stat().st_size <= MAX_DATA_BYTES:
                files[PurePosixPath(file.relative_to(directory).as_posix())] = file.read_bytes()
    return files


def _read_prefix(path: Path, size: int) -> bytes:
    """Return at most the first `size` bytes of a file."""
    with path.open("rb") as file:
        return file.read(size)


def find_candidate_answers(
    lab: Lab, files: Files, problems: list[str], code_paths: list[PurePosixPath] | None = None
) -> list[Source]:
    """Return the sources in `files` that may be the answer, most likely first, or raise ValueError.

    Only `code_paths` are considered, if given. Unreadable files are described in `problems`.
    """
    files = exclude_project_files(files)
    sources: list[Source] = []
    for path in files if code_paths is None else filter(files.__contains__, code_paths):
        is_code = path.suffix.lower() in CODE_SUFFIXES or code_paths is not None
        if path.name == f"test_{lab.stem}.py" or not (
            is_code or path.suffix.lower() in _RENAMED_CODE_SUFFIXES
        ):
            continue
        try:
            source = read_source(str(path), files[path])
        except ValueError as error:
            problems += [f"{path.name}: {error}"] * is_code
            continue
        if source.text in _read_package_sources(lab.package):
            problems.append(_("{name} is a file of the package, not an answer", name=path.name))
        elif is_code or _defines_task(lab, source):
            sources += [source, *_iter_written_scripts(source)]
    answers = [source for source in sources if _defines_task(lab, source)]
    if not answers and (problems or not sources):
        raise ValueError(problems[0] if problems else _("it holds no .py file and no notebook"))
    ranked = sorted(
        answers or sources, key=lambda source: _compute_likelihood_rank(lab, source), reverse=True
    )
    # A file of unmodified stubs is a candidate only if there is no other.
    stubs = [
        s for s in ranked if not _compute_likelihood_rank(lab, s)[0] and _has_only_stubs(lab, s)
    ]
    ranked = [source for source in ranked if source not in stubs] or stubs[:1]
    sources_by_text: dict[str, Source] = {}
    for source in ranked:
        sources_by_text.setdefault(source.text, source)
    files |= {PurePosixPath(s.path): s.text.encode() for s in sources if s.path.endswith(".py")}
    return [_attach_dependencies(source, files) for source in sources_by_text.values()]


def exclude_project_files(files: Files) -> Files:
    """Return `files` without this project's own code, for a student who works in a clone."""
    roots = {p.parent.parent for p in files if p.parts[-2:] == ("tp_common", "__init__.py")}
    project_directories = {root / name for root in roots for name in _PROJECT_DIRECTORIES}
    return {
        path: content
        for path, content in files.items()
        if project_directories.isdisjoint(path.parents)
    }


@cache
def _read_package_sources(package: str) -> set[str]:
    """Return the text of the package's modules, among which are its solutions."""
    directory = Path(__file__).parents[2] / package
    return {path.read_text("utf-8") for path in directory.glob("*.py")}


def _iter_written_scripts(source: Source) -> Iterator[Source]:
    """Yield the scripts that a notebook writes with ``%%writefile``."""
    for text in source.cells.values():
        if match := re.match(r"\s*%%(?:write)?file +(?:\S*/)?(\w+\.py) *\n", text):
            path = PurePosixPath(source.path).with_name(match[1])
            yield Source(str(path), {path.name: text[match.end() :]})


def _defines_task(lab: Lab, source: Source) -> bool:
    """Return whether `source` defines any function or class of the lab."""
    names = "|".join({*lab.names, *(task.name for task in lab.tasks)})
    indentation = (
        r"[ \t\xa0#]*" if "IPython magic" in source.text else r"[ \t\xa0]*"
    )  # see `parsing`
    definition = rf"^{indentation}(def|class)\s+({names})\b|^({names})\s*=|(\\n|')def ({names})\b"
    return re.search(definition, source.text, re.M) is not None


def _has_only_stubs(lab: Lab, source: Source) -> bool:
    """Return whether `source` holds the stubs, with nothing that could replace them."""
    names = "|".join(task.name for task in lab.tasks)
    return bool(find_stubs(source.text)) and not re.search(
        rf"\b({names})\s*=[^=]|setattr|\bimport.*\b({names})\b", source.text
    )


def _compute_likelihood_rank(lab: Lab, source: Source) -> tuple[int, bool, bool]:
    """Return a sort key: the number of tasks that look implemented, then the file's name."""
    code = re.sub(r"^[ \t]*#.*", "", source.text, flags=re.M)
    stubs = find_stubs(code)
    implemented_count = sum(
        len(re.findall(rf"\bdef\s+{task.name}\b", code)) > stubs.count(task.name)
        for task in lab.tasks
    )
    path = PurePosixPath(source.path)
    return implemented_count, path.stem.lower() == lab.stem, path.suffix == ".py"


def _attach_dependencies(source: Source, files: Files) -> Source:
    """Return `source` with the modules and data files that it mentions, transitively."""
    source_path = PurePosixPath(source.path)
    dependencies = {source_path: source.text.encode()} if source_path.suffix == ".py" else {}
    unscanned_texts = [source.text]
    while unscanned_texts:
        text = unscanned_texts.pop()
        words = set(re.findall(r"\w+", text))
        for path in files.keys() - dependencies.keys():
            module = path.parent.name if path.name == "__init__.py" else path.stem
            if path.suffix == ".py" and module in words:
                with suppress(ValueError):
                    unscanned_texts.append(decode_code(files[path]))
                    dependencies[path] = unscanned_texts[-1].encode()
            elif path.suffix not in CODE_SUFFIXES and path.suffix and path.name in text:
                dependencies[path] = files[path]
    return replace(source, files={str(path): content for path, content in dependencies.items()})
