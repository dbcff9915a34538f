"""Installs each of a program's packages in a clean home without Rust, gates a turn, upgrades, and gates another.

python3 packaging/try_installs.py TARGET PROGRAM
"""

import dataclasses
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pack

IS_WINDOWS = os.name == "nt"

# It fails any work that has the word "fault".
REVIEWER = """
import json, pathlib, sys
sys.stdin.read()
answer = {"findings": [], "earlier": [], "rules": [], "summary": "Read it.", "verdict": "pass"}
if "fault" in pathlib.Path("a.txt").read_text():
    place = {"file": "a.txt", "line": 1, "quote": "fault"}
    answer["findings"] = [{"severity": "P1", "title": "It has a fault", "scenario": "Any.", "fix": "Mend it.", **place}]
    answer["verdict"] = "fail"
else:
    answer["earlier"] = [{"id": id, "status": "fixed", "reason": "Gone."} for id in ("F1", "F2")]
print(json.dumps(answer))
"""


class Home:
    """A throwaway home, in whose `PATH` there are only git, Node and the system's own programs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.project = path / "project"
        self.project.mkdir()
        (path / ".claude").mkdir()

        folders = [str(Path(program(name)).parent) for name in ("git", "node")]
        self.variables = {name: os.environ[name] for name in ("SYSTEMROOT", "COMSPEC", "PATHEXT") if name in os.environ}
        self.variables |= dict.fromkeys(("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP"), str(path))
        self.variables["PATH"] = os.pathsep.join([*folders, *os.defpath.split(os.pathsep)])
        # No agent of this machine may be started, not even for its version.
        for agent in ("CLAUDE", "CODEX", "COPILOT", "CURSOR_AGENT", "GEMINI", "QWEN"):
            self.variables[f"{agent}_BIN"] = str(path / "none")

    def run(self, *command: str | Path, stdin: str = "") -> str:
        done = subprocess.run(
            command, cwd=self.project, env=self.variables, input=stdin, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
        return done.stdout


def program(name: str) -> str:
    found = shutil.which(name)
    if found is None:
        raise SystemExit(f"{name} must be on PATH")
    return found


# Each of these installs the package file, and returns the command that then starts codex-peek.
Install = Callable[[Home, pack.Release, Path], list[str]]


def from_archive(home: Home, release: pack.Release, package: Path) -> list[str]:
    unpack_as = "zip" if package.suffix == ".zip" else "gztar"
    shutil.unpack_archive(package, home.path, unpack_as)
    return [str(home.path / package.stem / release.platform.program)]


def from_wheel(home: Home, release: pack.Release, package: Path) -> list[str]:
    environment = home.path / "venv"
    scripts = environment / ("Scripts" if IS_WINDOWS else "bin")
    if not environment.exists():
        home.run(sys.executable, "-m", "venv", "--without-pip", environment)
    python = scripts / ("python.exe" if IS_WINDOWS else "python")
    home.run(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--upgrade", package)
    return [str(scripts / release.platform.program)]


def from_npm(home: Home, release: pack.Release, package: Path) -> list[str]:
    home.run(program("npm"), "install", "--global", "--offline", "--prefix", home.path / "npm", package)
    return [str(home.path / "npm" / ("codex-peek.cmd" if IS_WINDOWS else "bin/codex-peek"))]


def from_npm_with_launcher(home: Home, release: pack.Release, package: Path) -> list[str]:
    # There is no registry here to resolve the launcher's dependency, so both files are named.
    launcher = pack.pack_npm_launcher(release, package.parent)
    home.run(program("npm"), "install", "--offline", "--prefix", home.path / "npm", launcher, package)
    return [program("node"), str(home.path / "npm/node_modules/codex-peek/launcher.mjs")]


def set_up(home: Home, command: list[str]) -> list[str]:
    """Returns the command that the hooks run."""
    home.run("git", "init")
    (home.path / "reviewer.py").write_text(REVIEWER)
    reviewer = json.dumps([sys.executable, str(home.path / "reviewer.py")])
    home.run(*command, "config", "set", "reviewers.own.command", reviewer)
    home.run(*command, "config", "set", "reviewer.agent", "own")
    home.run(*command, "setup", "--yes")

    settings = json.loads((home.path / ".claude/settings.json").read_text())
    return shlex.split(settings["hooks"]["Stop"][0]["hooks"][0]["command"])


def gate_a_turn(home: Home, hook: list[str], release: pack.Release) -> None:
    if Path(hook[0]).read_bytes() != release.program:
        raise SystemExit(f"the hooks run {hook[0]}, which is not the program itself")

    def expect(text: str, event: str, **fields: object) -> None:
        payload = {"hook_event_name": event, "session_id": release.version, "cwd": str(home.project), **fields}
        answer = home.run(*hook, stdin=json.dumps(payload))
        if text not in answer:
            raise SystemExit(f"expected `{text}` at {event}, but the hook said: {answer}")

    expect("", "UserPromptSubmit", prompt="Go")
    expect("", "PreToolUse", tool_name="Bash", tool_input={"command": "make"})
    (home.project / "a.txt").write_text("fault\n")
    expect("It has a fault", "Stop")
    (home.project / "a.txt").write_text(f"mended in {release.version}\n")
    expect("codex-peek: verified", "Stop")


def main() -> None:
    target, path = sys.argv[1:]
    release = pack.read_release(target, Path(path))
    upgrade = dataclasses.replace(release, version="999.0.0")
    ways: list[tuple[Callable[[pack.Release, Path], Path], Install]] = [
        (pack.pack_archive, from_archive),
        (pack.pack_wheel, from_wheel),
        (pack.pack_npm_program, from_npm),
        (pack.pack_npm_program, from_npm_with_launcher),
    ]
    for make, install in ways:
        with tempfile.TemporaryDirectory(prefix="clean home ") as folder:
            home = Home(Path(folder).resolve())
            package = make(release, home.path)
            started = time.monotonic()
            command = install(home, release, package)
            seconds = time.monotonic() - started

            hook = set_up(home, command)
            gate_a_turn(home, hook, release)
            install(home, upgrade, make(upgrade, home.path))
            gate_a_turn(home, hook, upgrade)
            print(f"{install.__name__}: installed in {seconds:.1f} s, and gated a turn before and after an upgrade")


if __name__ == "__main__":
    main()
