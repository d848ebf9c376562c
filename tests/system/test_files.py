import os
import stat
import sys

import pytest

from mcp_gateway.system.files import try_lock, write_atomically

OTHER = 12345
needs_root = pytest.mark.skipif(
    sys.platform == "win32" or os.getuid() != 0, reason="only root can give a file away"
)


@pytest.fixture
def theirs(tmp_path):
    (path := tmp_path / "settings").write_text("old")
    os.chown(path, OTHER, OTHER)
    path.chmod(0o660)
    return path


@needs_root
def test_a_file_keeps_its_owner_and_group(theirs):
    write_atomically(theirs, b"new")
    status = theirs.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (OTHER, OTHER, 0o660)
    assert theirs.read_text() == "new"


@needs_root
def test_a_group_that_cannot_be_kept_does_not_pass_its_rights_on(theirs, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "fchown", refuse)
    write_atomically(theirs, b"new")
    assert stat.S_IMODE(theirs.stat().st_mode) == 0o600


def test_a_lock_has_one_holder_until_it_is_closed(tmp_path):
    with try_lock(tmp_path / "lock"):
        assert try_lock(tmp_path / "lock") is None
    with try_lock(tmp_path / "lock") as again:
        assert again is not None


def test_a_folder_that_takes_no_file_is_named_in_the_error(tmp_path):
    with pytest.raises(OSError) as failure:
        write_atomically(tmp_path / "missing" / "file", b"")
    assert failure.value.filename == str(tmp_path / "missing")
