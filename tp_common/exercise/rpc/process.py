"""Start a worker process, exchange messages with it under a time limit, and terminate it."""

import json
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from tp_common.datasets.download import get_data_directory
from tp_common.exercise.rpc.messages import Request
from tp_common.exercise.spec import Limits

WORKER_MODULE = "tp_common.exercise.worker"
PACKAGE_ROOT = Path(__file__).parents[3]
MAX_REPLY_BYTES = 2**23
CLOCK_ERROR_SECONDS = 0.07  # another process's CPU time is reported in 10 to 16 ms ticks
MAX_PROCESSES = 64
_SANDBOX_PROCESSES = 2  # bubblewrap's own
_POLL_SECONDS = 0.2
_WALL_TIMEOUT_FACTOR = 20  # the wall-clock timeout, as a multiple of the CPU budget


class ResourceLimitError(Exception):
    """The worker and its descendants together exceed the limit on memory or on processes."""


class Launcher:
    """Starts workers as ordinary processes, without the caller's environment variables."""

    def build_command(self) -> list[str]:
        """Return the command line of a worker."""
        return [sys.executable, "-P", "-m", WORKER_MODULE]

    def get_resource_limits(self, limits: Limits) -> dict[str, int]:
        """Return the limits that a worker applies to itself, by their names in `resource`."""
        return {
            # Libraries reserve far more address space than they use. A lower limit is polled.
            "RLIMIT_AS": max(limits.memory_mb, Limits.memory_mb) * 2**20,
            "RLIMIT_FSIZE": 2**25,
            "RLIMIT_CORE": 0,
            "RLIMIT_CPU": int(60 * limits.seconds) + 60,  # terminates an orphaned worker
        }

    def prepare_process(self, temp_directory: str) -> dict[str, Any]:
        """Prepare the worker's directory, and return extra arguments for `subprocess.Popen`."""
        return {}

    def build_environment(self, temp_directory: str) -> dict[str, str]:
        """Return the environment variables of a worker that runs in `temp_directory`."""
        inherited_names = ("SYSTEMROOT", "PATH") if os.name == "nt" else ("LD_LIBRARY_PATH",)
        return {
            **{name: os.environ[name] for name in inherited_names if name in os.environ},
            **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), temp_directory),
            **dict.fromkeys(("OMP_NUM_THREADS", "PYTHONUTF8", "PYTHONHASHSEED", "TP_OFFLINE"), "1"),
            "PYTHONPATH": os.pathsep.join([str(PACKAGE_ROOT), *list_site_directories()]),
            **dict.fromkeys(("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"), "1"),
            "KERAS_BACKEND": os.environ.get("KERAS_BACKEND") or "tensorflow",
            "PYTHON_CPU_COUNT": "2",  # the default size of a process pool
            "PYTHONBREAKPOINT": "0",
            "MPLBACKEND": "Agg",
            "TP_DATA_DIR": str(get_data_directory().absolute()),
        }


def list_site_directories() -> list[str]:
    """Return the directories from which this interpreter imports installed libraries."""
    return [
        p for p in sys.path if p.endswith(("site-packages", "dist-packages")) and Path(p).is_dir()
    ]


class WorkerProcess:
    """A worker process with its own temporary directory."""

    def __init__(self, launcher: Launcher, limits: Limits) -> None:
        self._max_memory_bytes = limits.memory_mb * 2**20
        self._temp_directory = tempfile.TemporaryDirectory(
            prefix="tp-check-", ignore_cleanup_errors=True
        )
        self._process = subprocess.Popen(
            launcher.build_command(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=self._temp_directory.name,
            env=launcher.build_environment(self._temp_directory.name),
            start_new_session=True,
            **launcher.prepare_process(self._temp_directory.name),
        )
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._process_tree: set[psutil.Process] = set()
        self._cpu_seconds_by_pid: dict[int, float] = {}
        self._cpu_deadline = self._wall_deadline = self._next_poll = 0.0
        threading.Thread(target=self._relay_messages, daemon=True).start()

    def set_time_budget(self, seconds: float) -> None:
        """Set a CPU-time budget of `seconds` for the following requests, together.

        Time spent asleep counts, but time waiting for a busy CPU does not. The wall-clock timeout
        is ``_WALL_TIMEOUT_FACTOR * seconds``.
        """
        self._cpu_deadline = self.get_cpu_seconds() + seconds
        self._wall_deadline = time.monotonic() + _WALL_TIMEOUT_FACTOR * seconds
        self._next_poll = time.monotonic() + _POLL_SECONDS

    def get_cpu_seconds(self, find_children: bool = False) -> float:
        """Return the CPU time used so far by the worker and its descendants."""
        with suppress(psutil.Error):
            if find_children:
                worker = psutil.Process(self._process.pid)
                self._process_tree = {worker, *worker.children(recursive=True)}
        for process in self._process_tree:
            with suppress(psutil.Error):
                self._cpu_seconds_by_pid[process.pid] = sum(process.cpu_times()[:2])
        return sum(self._cpu_seconds_by_pid.values())

    def send_request(self, request: Request) -> Any:
        """Return the decoded reply. Raise TimeoutError, or ValueError if it is not valid JSON."""
        self._requests.put(pickle.dumps(request))
        is_waiting = False
        while True:
            if time.monotonic() >= self._next_poll:
                self._check_limits(is_waiting)
            try:
                timeout = max(self._next_poll - time.monotonic(), 0)
                return json.loads(self._replies.get(timeout=timeout))
            except queue.Empty:
                is_waiting = True
            except RecursionError:
                raise ValueError from None

    def _check_limits(self, is_waiting: bool) -> None:
        """Raise TimeoutError or `ResourceLimitError` if the process tree exceeds a limit."""
        previous_seconds = sum(self._cpu_seconds_by_pid.values())
        cpu_seconds = self.get_cpu_seconds(find_children=True)
        if is_waiting and psutil.STATUS_RUNNING not in self._query_processes(psutil.Process.status):
            self._cpu_deadline -= max(_POLL_SECONDS - (cpu_seconds - previous_seconds), 0)
        if cpu_seconds > self._cpu_deadline or time.monotonic() > self._wall_deadline:
            raise TimeoutError
        if len(self._process_tree) > MAX_PROCESSES + _SANDBOX_PROCESSES or self._exceeds_memory():
            raise ResourceLimitError
        self._next_poll = time.monotonic() + _POLL_SECONDS

    def _exceeds_memory(self) -> bool:
        """Return whether the tree exceeds the limit. Pages shared after a fork count once."""
        resident_sizes = self._query_processes(lambda process: process.memory_info().rss)
        if sum(resident_sizes) <= self._max_memory_bytes:
            return False
        usages = self._query_processes(psutil.Process.memory_full_info)
        return sum(getattr(usage, "pss", usage.uss) for usage in usages) > self._max_memory_bytes

    def _query_processes(self, query: Callable[[Any], Any]) -> list[Any]:
        """Return `query` of each process in the tree that still exists."""
        values = []
        for process in self._process_tree:
            with suppress(psutil.Error):
                values.append(query(process))
        return values

    def kill(self) -> None:
        """Kill the worker and its process group."""
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform != "win32":
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()

    def close(self) -> None:
        """Kill the worker, and delete its temporary directory."""
        self.kill()
        self._process.wait()
        self._requests.put(b"")
        self._temp_directory.cleanup()

    def _relay_messages(self) -> None:
        """Perform the blocking reads and writes, in a thread: Windows pipes have no timeout."""
        assert self._process.stdin and self._process.stdout
        with suppress(OSError), self._process.stdout as stdout, self._process.stdin as stdin:
            while request := self._requests.get():
                stdin.write(request)
                stdin.flush()
                self._replies.put(stdout.readline(MAX_REPLY_BYTES))
        self._replies.put(b"")
