from pathlib import Path

import pytest

from tests.support.setups import SCRIPTED, SECRET, cli, scripted, write_config


def surroundings(agent):
    agent.open()
    return agent.report({"surroundings": None})["answers"][0]


def test_a_configured_server_gets_a_minimal_environment_in_the_files_folder(lab):
    (lab.folder / ".env").write_text("STORED=from-file\nBOTH=from-file\n")
    env = {"A": "${STORED} ${BOTH} ${UNSET:-default} $${LITERAL} $HOME", "B": "~/b"}
    config = lab.config(env_file=".env", servers={"s": scripted("~/a", env=env)})
    outside = {"BOTH": "exported", "PRIVATE": "x", "HTTPS_PROXY": "http://127.0.0.1:1"}
    seen = surroundings(lab.attach("-c", config, env=outside, cwd="/"))
    assert seen["env"]["A"] == "from-file exported default ${LITERAL} $HOME"
    assert (seen["env"]["B"], seen["argv"][-1]) == (f"{Path.home()}/b", f"{Path.home()}/a")
    assert seen["env"]["HTTPS_PROXY"] == outside["HTTPS_PROXY"]
    assert not {"PRIVATE", "STORED"} & set(seen["env"])
    assert lab.folder.samefile(seen["cwd"])


def test_a_wrapped_command_runs_as_it_did_before(lab):
    agent = lab.attach("--", *SCRIPTED, "${PRIVATE}", env={"PRIVATE": "x"}, cwd=lab.folder)
    seen = surroundings(agent)
    assert (seen["env"]["PRIVATE"], seen["argv"][-1]) == ("x", "${PRIVATE}")
    assert lab.folder.samefile(seen["cwd"])


def test_run_ignores_the_working_folders_file_and_other_commands_use_it(tmp_path):
    path = write_config(tmp_path / "gateway.toml", {"servers": {"s": scripted()}})
    assert cli("check", cwd=tmp_path).returncode == 0
    refused = cli("run", cwd=tmp_path, input="")
    assert refused.returncode == 2 and "only when it is named" in refused.stderr
    assert cli("run", input="", env={"MCP_GATEWAY_CONFIG": str(path)}).returncode == 0


def test_files_saved_on_windows_work(lab):
    (folder := lab.folder / "Mes données").mkdir()
    (folder / ".env").write_bytes("\ufeffFIRST=é\r\n# note\r\nexport SECOND='b c'\r\n".encode())
    settings = {"env_file": ".env", "servers": {"s": scripted(env={"A": "${FIRST}${SECOND}"})}}
    path = write_config(folder / "gateway.toml", settings)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert surroundings(lab.attach("-c", path))["env"]["A"] == "éb c"


SERVER = '[servers.s]\ncommand = "x"\n'


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            f'[servers.s]\ncomand = "{SECRET}"',
            "servers.s.comand: unknown key. Did you mean command?",
        ),
        (f'[server.s]\ncommand = "{SECRET}"', "server: unknown key. Did you mean servers?"),
        (f'{SERVER}args = "--token {SECRET}"', "servers.s.args: must be a list"),
        (f"{SERVER}env = {{ PORT = 80 }}", "servers.s.env.PORT: must be text in quotes"),
        (f'{SERVER}args = ["C:\\Users\\{SECRET}"]', "single quotes"),
        (f'{SERVER}args = ["C:\\new\\tools"]', "servers.s.args[0]: In double quotes a backslash"),
        (
            f'{SERVER}env = {{ A = "${{NOT_SET}}" }}',
            "servers.s.env.A: the variable NOT_SET is not set",
        ),
        (f'{SERVER}env = {{ A = "${{env:X}}" }}', "Write $${ for a literal"),
        (f'{SERVER}url = "https://h.test/{SECRET}"', "either a command or a url"),
        (f"{SERVER}env = {{ A = {SECRET} }}", "line 3"),
        (f"{SERVER}[limits]\ndepth = 0", "limits.depth: a number must be"),
        (f'[servers.s]\nurl = "h.test/sse/{SECRET}"', "servers.s.url: must be a URL"),
        (f'env_file = "gone.env"\n{SERVER}', "gone.env: cannot be read"),
        (f'{SERVER}env = {{ A = "${{A:-${{B}}}}" }}', "unnested"),
        (SERVER.replace(" =", "\u00a0="), "no-break space"),
        (f"```toml\n{SERVER}```", "line 1: it was pasted with its Markdown fence"),
        (f"Use this:\n  ~~~\n{SERVER}~~~", "line 2: it was pasted with its Markdown fence"),
        (SERVER, "the command x was not found"),
        ("", "no server is configured"),
    ],
)
def test_bad_settings_name_the_place_and_the_cause(tmp_path, content, expected):
    (path := tmp_path / "gateway.toml").write_text(content, "utf-8")
    done = cli("check", "-c", path)
    assert done.returncode == 2 and expected in done.stdout + done.stderr
    assert "Traceback" not in done.stderr and SECRET not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f'A=1\n\nTOKEN="{SECRET}\n'.encode(), ".env, line 3: expected NAME=value"),
        (f"```sh\nTOKEN={SECRET}\n```\n".encode(), ".env, line 1: it was pasted with its Markdown"),
        (f"TOKEN={SECRET}".encode("utf-16"), ".env: is not UTF-8 text"),
    ],
)
def test_a_bad_env_file_names_the_cause(lab, content, expected):
    (lab.folder / ".env").write_bytes(content)
    done = cli("check", "-c", lab.config(env_file=".env"))
    assert done.returncode == 2 and expected in done.stderr and SECRET not in done.stderr


@pytest.mark.parametrize(
    "arguments",
    [["run", "npx", f"--token={SECRET}"], ["run", "--"], ["run", "--url", "u", "--", "x"], []],
)
def test_bad_usage_exits_with_2_and_repeats_no_value(arguments):
    done = cli(*arguments)
    assert done.returncode == 2 and done.stderr and SECRET not in done.stderr
