"""Wraps a built program in the files of a release: an archive, a Python wheel and two npm packages.

python3 packaging/pack.py TARGET PROGRAM FOLDER
"""

import argparse
import base64
import hashlib
import io
import json
import tarfile
import tomllib
import zipfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NAME = "codex-peek"


@dataclass(frozen=True)
class Platform:
    """What npm and pip call one of Rust's targets."""

    os: str
    cpu: str
    wheel_tags: tuple[str, ...]

    @property
    def npm_package(self) -> str:
        return f"{NAME}-{self.os}-{self.cpu}"

    @property
    def program(self) -> str:
        return f"{NAME}.exe" if self.os == "win32" else NAME


# The Linux programs are static, so they run with any C library.
PLATFORMS = {
    "x86_64-unknown-linux-musl": Platform("linux", "x64", ("manylinux_2_17_x86_64", "musllinux_1_1_x86_64")),
    "aarch64-unknown-linux-musl": Platform("linux", "arm64", ("manylinux_2_17_aarch64", "musllinux_1_1_aarch64")),
    "x86_64-apple-darwin": Platform("darwin", "x64", ("macosx_10_12_x86_64",)),
    "aarch64-apple-darwin": Platform("darwin", "arm64", ("macosx_11_0_arm64",)),
    "x86_64-pc-windows-msvc": Platform("win32", "x64", ("win_amd64",)),
}


@dataclass(frozen=True)
class Member:
    """A file in a package."""

    path: str
    content: bytes
    mode: int = 0o644


@dataclass(frozen=True)
class Release:
    """One target's program, and what all packages say about it."""

    target: str
    program: bytes
    version: str
    description: str

    @property
    def platform(self) -> Platform:
        return PLATFORMS[self.target]

    def program_in(self, folder: str) -> Member:
        return Member(f"{folder}/{self.platform.program}", self.program, 0o755)


def read_release(target: str, program: Path) -> Release:
    workspace = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))
    crate = tomllib.loads((ROOT / "crates/cli/Cargo.toml").read_text(encoding="utf-8"))
    version = workspace["workspace"]["package"]["version"]
    return Release(target, program.read_bytes(), version, crate["package"]["description"])


def documents_in(folder: str) -> list[Member]:
    return [Member(f"{folder}/{name}", (ROOT / name).read_bytes()) for name in ("LICENSE", "README.md")]


def write_tar(path: Path, members: list[Member]) -> Path:
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        for member in members:
            header = tarfile.TarInfo(member.path)
            header.size = len(member.content)
            header.mode = member.mode
            archive.addfile(header, io.BytesIO(member.content))
    return path


def write_zip(path: Path, members: list[Member]) -> Path:
    regular_file = 0o100000
    with zipfile.ZipFile(path, "w") as archive:
        for member in members:
            header = zipfile.ZipInfo(member.path)
            header.external_attr = (regular_file | member.mode) << 16
            archive.writestr(header, member.content, zipfile.ZIP_DEFLATED)
    return path


def pack_archive(release: Release, folder: Path) -> Path:
    """The names are those that `package.metadata.binstall` gives `cargo binstall`."""
    stem = f"{NAME}-{release.target}"
    members = [release.program_in(stem), *documents_in(stem)]
    if release.platform.os == "win32":
        return write_zip(folder / f"{stem}.zip", members)
    return write_tar(folder / f"{stem}.tgz", members)


def pack_wheel(release: Release, folder: Path) -> Path:
    """An installer puts the files under `scripts` on PATH as they are, so no Python runs with the program."""
    stem = f"{NAME.replace('-', '_')}-{release.version}"
    about = f"{stem}.dist-info"
    tags = release.platform.wheel_tags

    metadata = [
        "Metadata-Version: 2.4",
        f"Name: {NAME}",
        f"Version: {release.version}",
        f"Summary: {release.description}",
        "License-Expression: MIT",
        "License-File: LICENSE",
        "Description-Content-Type: text/markdown",
        "",
        (ROOT / "README.md").read_text(encoding="utf-8"),
    ]
    wheel = ["Wheel-Version: 1.0", f"Generator: {NAME}", "Root-Is-Purelib: false"]
    wheel += [f"Tag: py3-none-{tag}" for tag in tags]
    members = [
        release.program_in(f"{stem}.data/scripts"),
        Member(f"{about}/licenses/LICENSE", (ROOT / "LICENSE").read_bytes()),
        Member(f"{about}/METADATA", "\n".join(metadata).encode()),
        Member(f"{about}/WHEEL", "\n".join([*wheel, ""]).encode()),
    ]

    rows = [record_row(member) for member in members]
    members.append(Member(f"{about}/RECORD", "".join([*rows, f"{about}/RECORD,,\n"]).encode()))
    return write_zip(folder / f"{stem}-py3-none-{'.'.join(tags)}.whl", members)


def record_row(member: Member) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(member.content).digest()).rstrip(b"=").decode()
    return f"{member.path},sha256={digest},{len(member.content)}\n"


def write_npm_package(release: Release, folder: Path, name: str, program: Member, fields: dict[str, object]) -> Path:
    manifest = {
        "name": name,
        "version": release.version,
        "description": release.description,
        "license": "MIT",
        "bin": {NAME: program.path.removeprefix("package/")},
        **fields,
    }
    members = [Member("package/package.json", json.dumps(manifest, indent=2).encode()), program]
    return write_tar(folder / f"npm-{name}-{release.version}.tgz", members + documents_in("package"))


def pack_npm_program(release: Release, folder: Path) -> Path:
    """The package of one platform. It can be installed by itself."""
    platform = release.platform
    fields: dict[str, object] = {"os": [platform.os], "cpu": [platform.cpu]}
    return write_npm_package(release, folder, platform.npm_package, release.program_in("package"), fields)


def pack_npm_launcher(release: Release, folder: Path) -> Path:
    """The package that people name. npm installs the one dependency that fits their machine."""
    launcher = Member("package/launcher.mjs", (ROOT / "packaging/launcher.mjs").read_bytes(), 0o755)
    programs = {platform.npm_package: release.version for platform in PLATFORMS.values()}
    return write_npm_package(release, folder, NAME, launcher, {"optionalDependencies": programs})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=PLATFORMS)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()

    release = read_release(arguments.target, arguments.program)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for pack in (pack_archive, pack_wheel, pack_npm_program, pack_npm_launcher):
        print(pack(release, arguments.folder))


if __name__ == "__main__":
    main()
