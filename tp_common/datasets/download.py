"""Download a published file into the data directory."""

import os
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from tp_common.errors import UserError
from tp_common.i18n import _

TIMEOUT_SECONDS = 15.0


@dataclass(frozen=True)
class RemoteFile:
    """The URL of a file, and its checksum."""

    url: str
    sha256: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def get_data_directory() -> Path:
    """Return the directory for downloads: TP_DATA_DIR, or the user's cache directory."""
    chosen = os.environ.get("TP_DATA_DIR")
    return Path(chosen).expanduser() if chosen else user_cache_path("tp-labs", appauthor=False)


def fetch_files(*remotes: RemoteFile) -> None:
    """Download each of `remotes` that is not in the data directory yet."""
    directory = get_data_directory()
    missing = [remote for remote in remotes if not (directory / remote.name).exists()]
    for remote in missing:
        if problem := _download_file(remote, directory):
            message = _(
                "cannot download {name}: {problem}.\nFetch {addresses} manually into {directory}"
            )
            addresses = " ".join(other.url for other in missing)
            raise UserError(
                message.format(
                    name=remote.name, problem=problem, addresses=addresses, directory=directory
                )
            )


def _download_file(remote: RemoteFile, directory: Path) -> str | None:
    """Download one file. Return the reason for a failure, or None on success."""
    if os.environ.get("TP_OFFLINE", "0") not in ("", "0"):
        return _("TP_OFFLINE is set")
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS, chunk_size=2**16)
    try:
        pooch.retrieve(
            remote.url, f"sha256:{remote.sha256}", remote.name, directory, None, downloader
        )
    except OSError as error:
        if (response := getattr(error, "response", None)) is not None:
            return _("the server answered {}").format(response.status_code)
        return error.strerror or _("the response was incomplete ({})").format(type(error).__name__)
    except ValueError:
        return _("the downloaded file has the wrong checksum")
    return None
