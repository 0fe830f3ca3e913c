"""Copy the modules that a sandboxed worker may import. They contain no solution."""

import compileall
import shutil
import subprocess
import sys
from pathlib import Path

from tp_common.exercise.rpc.process import PACKAGE_ROOT, WORKER_MODULE, Launcher
from tp_common.exercise.spec import Lab
from tp_common.exercise.worker import PACKAGES
from tp_common.exercise.worker.solution_blocker import ALLOWED_MODULES

_LIST_MODULES = "import sys, {modules}; print(*sys.modules)"


def write_worker_bundle(lab: Lab, bundle_directory: Path) -> None:
    """Copy the project modules that a started worker has imported, and the data loaders."""
    root_modules = (
        f"{WORKER_MODULE}.__main__",
        f"{lab.package}.exercise.calls",
        *ALLOWED_MODULES,
        *PACKAGES,
    )
    modules = ", ".join(root_modules)
    listing = subprocess.run(
        [sys.executable, "-P", "-c", _LIST_MODULES.format(modules=modules)],
        env=Launcher().build_environment(str(bundle_directory)),
        capture_output=True,
        text=True,
        check=True,
    )
    for module in listing.stdout.split():
        path = Path(*module.split("."))
        if path.parts[0] not in PACKAGES:
            continue
        is_package = (PACKAGE_ROOT / path).is_dir()
        if is_package and module in ALLOWED_MODULES:
            shutil.copytree(PACKAGE_ROOT / path, bundle_directory / path, dirs_exist_ok=True)
        file = path / "__init__.py" if is_package else path.with_suffix(".py")
        (bundle_directory / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(PACKAGE_ROOT / file, bundle_directory / file)
    compileall.compile_dir(bundle_directory, quiet=1)
