import graphlib
import importlib.metadata
import re
import tomllib

import pytest
from packaging.requirements import Requirement

import tp_ranking
import tp_tme8
from tests.helpers import ROOT, find_imports, run_python
from tp_course.release.wheel_builder import MIN_PYTHON_VERSION, read_requirements

SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("tp_*/**/*.py")
}
IMPORTS = {module: find_imports(path) for module, path in SOURCES.items()}


@pytest.mark.parametrize(
    ("package", "allowed"),
    [
        ("tp_common", set()),
        ("tp_course", {"tp_common"}),
        ("tp_ranking", {"tp_common", "tp_course"}),
        ("tp_tme8", {"tp_common", "tp_course"}),
    ],
)
def test_package_imports_only_lower_layers(package, allowed):
    names = set().union(*(IMPORTS[module] for module in IMPORTS if module.startswith(package)))
    assert {name.partition(".")[0] for name in names if name[:3] == "tp_"} == {package, *allowed}


def test_imports_have_no_cycle():
    """``from package import module`` depends on the module alone."""
    graph = {
        module: {name if name in SOURCES else name.rpartition(".")[0] for name in names}
        for module, names in IMPORTS.items()
    }
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(SOURCES)


@pytest.mark.parametrize(
    ("pattern", "module"),
    [
        (r"keras\.src", "tp_ranking.engine.keras_ops.list_batch"),
        (r"numba\.core", "tp_ranking.engine.jit"),
        (r"pickle\._", "tp_common.datasets.readers.pickles"),
    ],
)
def test_private_library_api_is_confined_to_one_module(pattern, module):
    users = [name for name, path in SOURCES.items() if re.search(pattern, path.read_text("utf-8"))]
    assert users == [module]


def test_requirements_accept_the_versions_that_colab_preinstalls():
    lines = (ROOT / ".ci/colab-versions.txt").read_text().splitlines()[1:]
    versions = dict(line.split("==") for line in lines)
    colab = {"python_version": "3.13", "sys_platform": "linux", "platform_machine": "x86_64"}
    for required in map(Requirement, read_requirements(excluded=())):
        if required.name in versions and (not required.marker or required.marker.evaluate(colab)):
            assert versions[required.name] in required.specifier
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["requires-python"] == f">={MIN_PYTHON_VERSION}"


@pytest.mark.parametrize("lab", ["tp_ranking", "tp_tme8"])
@pytest.mark.parametrize("command", ["run", "exercise"])
def test_help_loads_no_library(lab, command):
    run = run_python("-X", "importtime", "-m", f"{lab}.{command}", "--help")
    assert run.stdout.startswith("usage:") and "numpy" not in run.stderr


@pytest.mark.parametrize("package", [tp_ranking, tp_tme8])
def test_public_names_resolve(package):
    assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__
    assert set(package.__all__) <= set(dir(package))
    assert package.__version__ == importlib.metadata.version("tp-labs")
