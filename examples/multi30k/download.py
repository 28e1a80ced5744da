"""Download a file once, and print where it is.

Usage: python download.py ADDRESS FOLDER
"""

import sys
from pathlib import Path

import pooch

from mmt_plugin.errors import InputError


def download(address: str, folder: Path, progress: bool = False) -> Path:
    """The address's own file in `folder`, which appears only when it is whole."""
    try:
        return Path(pooch.retrieve(address, known_hash=None, path=folder, progressbar=progress))
    except OSError as error:
        if getattr(getattr(error, "response", None), "status_code", None) == 404:
            raise FileNotFoundError(address) from None
        raise InputError(
            f"{address} could not be downloaded ({error}). "
            "Run this again, or fetch it yourself and give its path."
        ) from None


if __name__ == "__main__":
    try:
        print(download(sys.argv[1], Path(sys.argv[2]), progress=sys.stderr.isatty()))
    except FileNotFoundError as error:
        print(f"Error: the server has no {error}. Check the address.", file=sys.stderr)
        sys.exit(2)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
