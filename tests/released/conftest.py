import json
import tarfile

import pytest

from tests.released.make_files import ARCHIVE


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Work in a copy of the files that release 0.1.0 wrote. The value is the results that it gave."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads((tmp_path / "results.json").read_text())
