//! A lock file's change as a list of packages and their versions, which is all that a person would read of it.

mod formats;

use std::collections::{BTreeMap, BTreeSet};

use codex_peek_contract::{
    RepoPath,
    text::{joined, one_line},
};

/// What a lock file says of one version of a package.
#[derive(Debug)]
struct Package {
    name: String,
    version: String,
    /// All else that the file says of it, such as its source and its checksum.
    details: String,
}

/// For each name, the details of each of its versions.
type Packages = BTreeMap<String, BTreeMap<String, BTreeSet<String>>>;

/// A line for each package that differs between two texts of the lock file at `path`. `None` if a text is in no
/// format that we know, or if no package differs.
pub(super) fn changes(path: &RepoPath, before: &str, after: &str) -> Option<String> {
    let old = read(path, before)?;
    let new = read(path, after)?;

    let mut lines = Vec::new();
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    for name in names {
        let versions = |all: &BTreeMap<String, _>| joined(all.keys());
        let what = match (old.get(name), new.get(name)) {
            (Some(old), Some(new)) if old == new => continue,
            (Some(old), Some(new)) if old.keys().eq(new.keys()) => {
                format!(
                    "stays at {}, with another source, checksum or dependency",
                    versions(new)
                )
            }
            (Some(old), Some(new)) => format!("{} -> {}", versions(old), versions(new)),
            (None, Some(new)) => format!("added at {}", versions(new)),
            (Some(old), None) => format!("removed, was {}", versions(old)),
            (None, None) => continue,
        };
        lines.push(one_line(&format!("{name}: {what}"), 400));
    }
    if lines.is_empty() {
        return None;
    }

    let new_hosts = &hosts(after) - &hosts(before);
    if !new_hosts.is_empty() {
        lines.push(one_line(
            &format!("Hosts that are new in this file: {}", joined(new_hosts)),
            2000,
        ));
    }
    Some(format!(
        "@@ lock file: the packages that differ @@\n{}\n",
        lines.join("\n")
    ))
}

fn read(path: &RepoPath, text: &str) -> Option<Packages> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut packages = Packages::new();
    // A file that is new or deleted has no text on one side.
    if text.trim().is_empty() {
        return Some(packages);
    }
    for package in formats::parse(&String::from_utf8_lossy(path.file_name()), &text)? {
        let versions = packages.entry(package.name).or_default();
        versions
            .entry(package.version)
            .or_default()
            .insert(package.details);
    }
    Some(packages)
}

/// The host of each URL in `text`, without any login before it.
fn hosts(text: &str) -> BTreeSet<&str> {
    let mut hosts = BTreeSet::new();
    for rest in text.split("://").skip(1) {
        let ends_authority = |c: char| c.is_whitespace() || "/\"',".contains(c);
        let authority = rest.split(ends_authority).next().unwrap_or_default();
        hosts.extend(authority.rsplit('@').next().filter(|host| !host.is_empty()));
    }
    hosts
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each text has the package `left-pad`, or a name that ends so, at the version `1.3.0`.
    const FILES: &[(&str, &str)] = &[
        (
            "Cargo.lock",
            "version = 4\n\n[[package]]\nname = \"left-pad\"\nversion = \"1.3.0\"\nchecksum = \"SUM\"\n",
        ),
        (
            "uv.lock",
            "[[package]]\nname = \"left-pad\"\nversion = \"1.3.0\"\n[package.sdist]\nhash = \"SUM\"\n",
        ),
        (
            "package-lock.json",
            r#"{"packages": {"": {}, "node_modules/a/node_modules/left-pad": {"version": "1.3.0", "integrity": "SUM"}}}"#,
        ),
        (
            "package-lock.json",
            r#"{"dependencies": {"a": {"version": "2", "dependencies": {"left-pad": {"version": "1.3.0", "integrity": "SUM"}}}}}"#,
        ),
        (
            "composer.lock",
            r#"{"packages": [{"name": "left-pad", "version": "1.3.0", "dist": {"shasum": "SUM"}}]}"#,
        ),
        (
            "Pipfile.lock",
            r#"{"_meta": {}, "default": {"left-pad": {"version": "==1.3.0", "hashes": ["SUM"]}}}"#,
        ),
        (
            "packages.lock.json",
            r#"{"dependencies": {"net8.0": {"left-pad": {"resolved": "1.3.0", "contentHash": "SUM"}}}}"#,
        ),
        (
            "Package.resolved",
            r#"{"pins": [{"identity": "left-pad", "state": {"version": "1.3.0", "revision": "SUM"}}]}"#,
        ),
        (
            "bun.lock",
            "{\n  \"packages\": {\n    \"left-pad\": [\"left-pad@1.3.0\", \"\", {}, \"SUM\"],\n  }\n}\n",
        ),
        (
            "yarn.lock",
            "# yarn lockfile v1\n\n\"@a/left-pad@^1\", \"@a/left-pad@~1\":\n  version \"1.3.0\"\n  integrity SUM\n",
        ),
        (
            "yarn.lock",
            "__metadata:\n  version: 8\n\n\"left-pad@npm:^1\":\n  version: 1.3.0\n  checksum: SUM\n",
        ),
        (
            "pnpm-lock.yaml",
            "lockfileVersion: '9.0'\n\npackages:\n\n  '@a/left-pad@1.3.0':\n    resolution: {integrity: SUM}\n",
        ),
        (
            "pubspec.lock",
            "packages:\n  left-pad:\n    description:\n      sha256: SUM\n    version: \"1.3.0\"\n",
        ),
        (
            "Gemfile.lock",
            "GEM\n  remote: https://rubygems.org/\n  specs:\n    left-pad (1.3.0)\n      SUM (>= 1)\n",
        ),
        (
            "go.sum",
            "example.com/left-pad v1.3.0 h1:SUM\nexample.com/left-pad v1.3.0/go.mod h1:x\n",
        ),
    ];

    #[test]
    fn each_format_tells_versions_and_checksums() {
        for (name, text) in FILES {
            let path = RepoPath::from(*name);
            let saved_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            assert_eq!(changes(&path, text, &saved_on_windows), None, "{name}");

            let older = changes(&path, text, &text.replace("1.3.0", "0.1.0")).expect(name);
            let line = older
                .lines()
                .find(|line| line.contains("left-pad: "))
                .expect(name);
            assert!(line.replace('v', "").ends_with("1.3.0 -> 0.1.0"), "{older}");

            let swapped = changes(&path, text, &text.replace("SUM", "OTHER")).expect(name);
            assert!(swapped.contains("left-pad: stays at"), "{swapped}");
        }
    }

    #[test]
    fn a_new_host_is_named_without_its_login() {
        let (name, text) = FILES[0];
        let moved = format!("{text}source = \"git+https://me:hunter2@example.com/left-pad\"\n");
        let listed = changes(&name.into(), text, &moved).unwrap();
        assert!(
            listed.ends_with("new in this file: example.com\n"),
            "{listed}"
        );
    }

    #[test]
    fn a_file_that_cannot_be_read_gives_no_list() {
        for (name, text) in FILES {
            assert_eq!(
                changes(&RepoPath::from(*name), text, "<<<<<<< HEAD"),
                None,
                "{name}"
            );
        }
    }
}
