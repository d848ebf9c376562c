"""The project as users install it: away from the checkout, with only what it declares."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from mcp_gateway.cli.main import COMMANDS
from tests.support.setups import TESTS

pytestmark = pytest.mark.external

INSTALL_PATIENCE = 900


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=env, capture_output=True, encoding="utf-8", timeout=INSTALL_PATIENCE
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def repository(tmp_path):
    """What a commit of the working tree would hold."""
    copy = tmp_path / "repository"
    listing = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=TESTS.parent)
    for name in listing.split("\0"):
        if (source := TESTS.parent / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        run("git", *identity, *arguments, cwd=copy)
    return copy


def wheel(repository):
    folder = repository.parent / "dist"
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, ".", cwd=repository)
    (built,) = folder.glob("*.whl")
    return built


def git_url(repository):
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_from_another_folder(tmp_path, repository, source):
    environment = tmp_path / "mes outils"
    venv.create(environment, with_pip=True, symlinks=os.name != "nt")
    programs = environment / ("Scripts" if os.name == "nt" else "bin")
    run(programs / "python", "-m", "pip", "install", "--quiet", source(repository), cwd=tmp_path)
    repository.rename(tmp_path / "gone")
    (elsewhere := tmp_path / "elsewhere").mkdir()

    shown = run(programs / "mcp-gateway", "demo", cwd=elsewhere)
    assert "The agent gets" in shown and "[REDACTED]" in shown
    # Each command imports its own dependencies, which the demo alone would not miss.
    for command in COMMANDS:
        assert "examples:" in run(programs / "mcp-gateway", command, "--help", cwd=elsewhere)
