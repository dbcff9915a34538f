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

/// The details of each version of one package.
type Versions = BTreeMap<String, BTreeSet<String>>;
/// By the name.
type Packages = BTreeMap<String, Versions>;

const HEADING: &str = "@@ lock file: the packages that differ @@";

/// A line for each package that differs between two texts of the lock file at `path`. `None` if the old text is in no
/// format that we know, or if no package differs.
pub(super) fn changes(path: &RepoPath, before: &str, after: &str) -> Option<String> {
    let old = read(path, before)?;
    let Some(new) = read(path, after) else {
        let is_broken = !old.is_empty();
        return is_broken.then(|| format!("{HEADING}\nNo package can be read from it any more.\n"));
    };

    let mut lines = Vec::new();
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    for name in names {
        let versions = |all: &Versions| joined(all.keys());
        let what = match (old.get(name), new.get(name)) {
            (Some(old), Some(new)) if old == new => continue,
            (Some(old), Some(new)) if old.keys().eq(new.keys()) => {
                format!(
                    "stays at {}, with another source, checksum or dependency",
                    versions(new)
                )
            }
            (Some(old), Some(new)) => {
                let moved = &sources(new) - &sources(old);
                let mut text = format!("{} -> {}", versions(old), versions(new));
                if !moved.is_empty() {
                    text += &format!(", now from {}", joined(moved));
                }
                text
            }
            (None, Some(new)) => format!("added at {}", versions(new)),
            (Some(old), None) => format!("removed, was {}", versions(old)),
            (None, None) => continue,
        };
        lines.push(one_line(&format!("{name}: {what}"), 400));
    }
    // A merge that was left half done can leave a file from which the same packages are read.
    let is_marker = |line: &str| line.starts_with("<<<<<<< ");
    if after.lines().any(is_marker) {
        lines.push("The file has conflict markers.".into());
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
    Some(format!("{HEADING}\n{}\n", lines.join("\n")))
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

/// Each URL in `text` from its host on, without any login, query or fragment.
fn addresses(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).map(|rest| {
        let ends_url = |c: char| c.is_whitespace() || "\"',?#".contains(c);
        let url = rest.split(ends_url).next().unwrap_or_default();
        let authority = url.split('/').next().unwrap_or_default();
        &url[authority.rfind('@').map_or(0, |at| at + 1)..]
    })
}

fn hosts(text: &str) -> BTreeSet<&str> {
    let hosts = addresses(text).filter_map(|address| address.split('/').next());
    hosts.filter(|host| !host.is_empty()).collect()
}

/// Where a package comes from: the host and the two folders after it, which name a repository or a registry's package.
fn sources(versions: &Versions) -> BTreeSet<String> {
    // PyPI keeps each file in a folder that is named for the start of its checksum.
    let is_checksum = |folder: &str| folder.len() == 2 && u8::from_str_radix(folder, 16).is_ok();
    let mut sources = BTreeSet::new();
    for address in versions
        .values()
        .flatten()
        .flat_map(|details| addresses(details))
    {
        let mut parts: Vec<_> = address.split('/').take(3).collect();
        if let [_, "packages", folder] = parts[..]
            && is_checksum(folder)
        {
            parts.pop();
        }
        sources.insert(parts.join("/"));
    }
    sources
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
    fn a_new_version_from_another_repository_says_so() {
        let (name, text) = FILES[0];
        let old = format!("{text}source = \"git+https://example.com/good/pad#aaa\"\n");
        let new = old.replace("1.3.0", "1.3.1").replace("aaa", "bbb");
        let listed = |new: &str| changes(&name.into(), &old, new).unwrap();
        assert!(listed(&new).ends_with("1.3.0 -> 1.3.1\n"));
        assert!(
            listed(&new.replace("good", "other")).ends_with("now from example.com/other/pad\n")
        );
    }

    #[test]
    fn every_document_of_a_pnpm_file_counts() {
        let text =
            "---\npackages:\n  pnpm@12.0.0:\n    a: b\n---\npackages:\n  zod@4.0.0:\n    a: b\n";
        let listed = changes(
            &"pnpm-lock.yaml".into(),
            text,
            &text.replace("4.0.0", "1.0.0"),
        );
        assert!(listed.unwrap().ends_with("zod: 4.0.0 -> 1.0.0\n"));
    }

    #[test]
    fn a_file_that_was_broken_says_so_and_an_unknown_one_gives_no_list() {
        for (name, text) in FILES {
            let path = RepoPath::from(*name);
            let broken = changes(&path, text, &format!("<<<<<<< HEAD\n{text}")).expect(name);
            assert!(
                broken.contains("any more") || broken.contains("conflict markers"),
                "{broken}"
            );
            assert_eq!(changes(&path, "unknown", text), None, "{name}");
        }
    }
}
