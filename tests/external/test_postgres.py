"""Results go into a real jsonb column, come back, and are sent again."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import get_args

import psycopg
import pytest
from psycopg.types.json import Jsonb

from mcp_gateway.providers import Converter, Provider, storable, tool_messages
from tests.support.agents import PATIENCE, Process
from tests.support.recorder import recording
from tests.support.setups import blob
from tests.support.stored_results import AWKWARD, NAMED, NAMES, REPORT, batch

pytestmark = pytest.mark.external


@pytest.fixture(scope="module")
def database():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    assert found, "Debian's postgresql is not installed"
    # PostgreSQL will not run as root, and its user cannot enter pytest's folders.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        data = Path(folder, "data")
        create = [
            found[-1] / "initdb",
            "-U",
            "test",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
            data,
        ]
        subprocess.run(create, user=user, cwd=folder, check=True, timeout=PATIENCE)
        start = [found[-1] / "postgres", "-D", data, "-k", folder, "-h", "", "-p", "5432", "-F"]
        server = Process(start, user=user, cwd=folder)
        try:
            server.logged("ready to accept connections")
            with psycopg.connect(
                host=folder, port=5432, user="test", dbname="postgres", autocommit=True
            ) as connection:
                connection.execute("CREATE TABLE turns (id serial, result jsonb)")
                yield connection
        finally:
            server.close()


def stored_and_loaded(database, result):
    insert = "INSERT INTO turns (result) VALUES (%s) RETURNING id"
    row = database.execute(insert, [Jsonb(result)]).fetchone()
    return database.execute("SELECT result FROM turns WHERE id = %s", row).fetchone()[0]


def test_jsonb_does_refuse_a_name_with_nul(database):
    with pytest.raises(psycopg.errors.UntranslatableCharacter):
        stored_and_loaded(database, {"content": [blob("file:///nul\0.pdf")]})


def test_hostile_names_from_the_gateway_are_stored_as_they_are_and_replayed(database, lab):
    agent = lab.run()
    results = [agent.echo(blob(f"file:///d/{end}", REPORT)) for end in NAMES]
    loaded = [stored_and_loaded(database, result) for result in results]
    with recording() as recorder:
        outputs = recorder.send(
            "openai-responses", tool_messages("openai-responses", batch(loaded))
        )
    assert [each["output"][0]["filename"] for each in outputs] == list(NAMES.values())


@pytest.mark.parametrize("provider", get_args(Provider))
def test_a_replayed_request_is_the_same_to_the_byte(database, provider):
    results = [*NAMED, *AWKWARD]
    loaded = [stored_and_loaded(database, storable(result)) for result in results]
    with recording() as recorder:
        recorder.send(provider, messages := tool_messages(provider, batch(results)))
        recorder.send(provider, tool_messages(provider, batch(loaded), convert=Converter()))
    first, replayed = recorder.bodies
    assert replayed == first
    assert [stored_and_loaded(database, message) for message in messages] == messages
