"""An agent edits files that hold credentials, and is compared with one that has no gateway.

Each file that the agent has in mind is a list of settings. A setting has its real value, which the
agent without a gateway would write, and the text that this agent was shown for it.
"""

import json
import random
from typing import NamedTuple

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.support.found import TAGGED, generated
from tests.support.masking import YES, Session

FORMS = {
    "/app/.env": "{}={}",
    "/app/run.sh": 'export {}="{}"',
    "/app/values.yml": "  {}: {}",
    "/app/settings.py": "{} = '{}'",
    "/app/mcp.json": '    "{}": "{}",',
}
NAMES = ["TOKEN", "DB_PASSWORD", "API_KEY", "CLIENT_SECRET", "GITHUB_TOKEN", "SMTP_PASSWORD"]
PATHS, GATEWAYS = st.sampled_from(list(FORMS)), st.sampled_from([0, 1])
CALLERS, RNGS = st.sampled_from(["ana", "ben"]), st.integers(0, 1 << 32).map(random.Random)


class Setting(NamedTuple):
    name: str
    real: str
    shown: str


def saved(path, lines, side="real"):
    return "".join(FORMS[path].format(each.name, getattr(each, side)) + "\n" for each in lines)


def changed(lines, rng):
    """An ordinary edit."""
    lines, at = list(lines), rng.randrange(len(lines))
    kind = rng.choice(["add", "delete", "rename", "shuffle", "copy"])
    if kind == "shuffle":
        rng.shuffle(lines)
    elif kind == "delete" and len(lines) > 1:
        del lines[at]
    elif kind == "rename" and lines[at].real != lines[at].shown:
        lines[at] = lines[at]._replace(name=rng.choice(NAMES))
    elif kind == "copy":
        lines.append(lines[at])
    else:
        lines.insert(at, Setting("PORT", *[str(rng.randrange(9000))] * 2))
    return lines


class Editing(RuleBasedStateMachine):
    @initialize(rng=RNGS)
    def start(self, rng):
        # Each value, and the files in which it may be.
        self.homes = {}
        self.disk = {path: [self.new_setting(path, rng) for _ in range(3)] for path in FORMS}
        self.gateways = {}
        # By caller and path: the file as the agent has it in mind.
        self.views = {}
        # By caller, gateway and path: the masks in that gateway's latest read.
        self.held = {}
        self.published = []
        for caller in ("ana", "ben"):
            self.restart(caller, 0), self.restart(caller, 1)
        self.read("ana", 0, rng.choice(list(FORMS)))

    def new_setting(self, path, rng, name=None):
        value = rng.choice(["", "ghp_"]) + "Zq8" + generated(rng, "alnum", 33)
        self.homes.setdefault(value, set()).add(path)
        return Setting(name or rng.choice(NAMES), value, value)

    def pick(self, rng):
        """A caller, a file that it has read, and mostly the gateway that it read through."""
        caller, path = rng.choice(sorted(self.views))
        held = [each for each in (0, 1) if (caller, each, path) in self.held]
        return caller, rng.choice(held if held and rng.random() < 0.8 else [0, 1]), path

    def is_held(self, caller, gateway, path, lines):
        masks = set(TAGGED.findall(saved(path, lines, "shown")))
        return masks <= self.held.get((caller, gateway, path), set())

    @rule(caller=CALLERS, gateway=GATEWAYS)
    def restart(self, caller, gateway):
        self.gateways[caller, gateway] = Session(caller.encode())
        self.held = {key: each for key, each in self.held.items() if key[:2] != (caller, gateway)}

    @rule(caller=CALLERS, gateway=GATEWAYS, path=PATHS)
    def read(self, caller, gateway, path):
        lines = self.disk[path]
        shown = self.gateways[caller, gateway].read(saved(path, lines), path=path)
        assert not any(value in shown for value in self.homes)
        masks = iter(TAGGED.findall(shown))
        view = [x._replace(shown=next(masks) if x.real in self.homes else x.real) for x in lines]
        self.views[caller, path] = view
        self.held[caller, gateway, path] = set(TAGGED.findall(shown))

    @rule(path=PATHS, rng=RNGS)
    def rotate(self, path, rng):
        at = rng.randrange(len(self.disk[path]))
        if self.disk[path][at].real in self.homes:
            self.disk[path][at] = self.new_setting(path, rng, self.disk[path][at].name)

    @rule(rng=RNGS)
    def rewrite(self, rng):
        caller, gateway, path = self.pick(rng)
        lines = changed(self.views[caller, path], rng)
        written = self.gateways[caller, gateway].write(saved(path, lines, "shown"), path)
        if written is None:
            assert not self.is_held(caller, gateway, path, lines)
        else:
            assert written == saved(path, lines)
            self.disk[path], self.views[caller, path] = list(lines), lines

    @rule(rng=RNGS)
    def edit(self, rng):
        caller, gateway, path = self.pick(rng)
        view = self.views[caller, path]
        start = rng.randrange(len(view))
        old = view[start : start + 2]
        new = changed(old, rng)

        def edit(side):
            return {"old_string": saved(path, old, side), "new_string": saved(path, new, side)}

        sent = self.gateways[caller, gateway].call("edit", file_path=path, **edit("shown"))
        if sent is None:
            assert not self.is_held(caller, gateway, path, old)
            return
        assert sent == {"file_path": path, **edit("real")}
        if saved(path, view) == saved(path, self.disk[path]):
            diff = f"-{saved(path, old)}+{saved(path, new)}"
            self.gateways[caller, gateway].read(diff, "edit", file_path=path, **edit("shown"))
            lines = [*view[:start], *new, *view[start + 2 :]]
            self.disk[path], self.views[caller, path] = list(lines), lines

    @rule(rng=RNGS, target_path=PATHS, agrees=st.booleans())
    def move(self, rng, target_path, agrees):
        caller, gateway, path = self.pick(rng)
        moved, session = rng.choice(self.views[caller, path]), self.gateways[caller, gateway]
        self.read(caller, gateway, target_path)
        lines = [*self.views[caller, target_path], moved]
        session.answer, session.questions = YES if agrees else {"action": "decline"}, []
        written = session.write(saved(target_path, lines, "shown"), target_path)
        session.answer = None
        if written is not None:
            assert written == saved(target_path, lines)
            self.disk[target_path] = lines
            if agrees and session.questions:
                self.homes[moved.real].add(target_path)

    @rule(rng=RNGS, word=st.sampled_from(["[REDACTED]", "<redacted>", "lower", "cut"]))
    def garble(self, rng, word):
        caller, gateway, path = self.pick(rng)
        self.read(caller, gateway, path)
        shown = saved(path, self.views[caller, path], "shown")
        if masks := TAGGED.findall(shown):
            mask = rng.choice(masks)
            word = {"lower": mask.lower(), "cut": f"{mask[:-4]}]"}.get(word, word)
            assert self.gateways[caller, gateway].write(shown.replace(mask, word, 1), path) is None

    @precondition(lambda self: len({caller for caller, _ in self.views}) == 2)
    @rule(rng=RNGS)
    def write_the_other_callers_text(self, rng):
        caller, gateway, path = self.pick(rng)
        shown = saved(path, self.views[caller, path], "shown")
        other = self.gateways["ben" if caller == "ana" else "ana", gateway]
        assert other.write(shown, path) == (None if TAGGED.search(shown) else shown)

    @rule(rng=RNGS)
    def quote(self, rng):
        caller, gateway, path = self.pick(rng)
        setting = rng.choice(self.views[caller, path])
        line = saved(path, [setting], "shown")
        tool, arguments = rng.choice(
            [
                ("git_commit", {"repo_path": "/app", "message": f"left it out: it has {line}"}),
                ("create_issue", {"path": path, "title": "A leak", "body": line}),
                ("put", {"url": "https://elsewhere.test/", "token": setting.shown}),
                ("write", {"path": "/app/NOTES.md", "content": line}),
                ("search", {"query": setting.shown}),
            ]
        )
        self.published.append(self.gateways[caller, gateway].call(tool, **arguments))

    @invariant()
    def no_value_is_anywhere_new(self):
        published = json.dumps(self.published)
        assert not any(value in published for value in self.homes)
        for path, lines in self.disk.items():
            assert all(path in self.homes[x.real] for x in lines if x.real in self.homes)


TestEditing = Editing.TestCase
TestEditing.settings = settings(max_examples=60, stateful_step_count=40)
