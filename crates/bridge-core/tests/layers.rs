//! Who may import whom, and what only one layer may do.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// The folders of `src`, lowest first. Those of one layer may use each other.
const LAYERS: &[&[&str]] = &[
    &["sys"],
    &["git"],
    &["snapshot"],
    &["agent"],
    &["attribution"],
    &["gate"],
    &["store"],
    &["hosts"],
    &["dsh", "handoff", "live", "measure", "panel", "scout"],
    &["app"],
];

/// A source file, without its comments.
struct Source {
    path: PathBuf,
    folder: String,
    code: String,
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut pending = vec![root.clone()];
    let mut sources = Vec::new();
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(
                fs::read_dir(&path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
            continue;
        }
        let relative = path.strip_prefix(&root).unwrap();
        if path.extension().is_none_or(|extension| extension != "rs")
            || relative == Path::new("lib.rs")
        {
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let lines: Vec<_> = text
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        sources.push(Source {
            folder: relative
                .iter()
                .next()
                .unwrap()
                .to_string_lossy()
                .into_owned(),
            path: relative.to_owned(),
            code: lines.join("\n"),
        });
    }
    assert!(sources.len() > LAYERS.len(), "the sources were not found");
    sources
}

fn layer_of(folder: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&folder))
}

/// The first name of each path that starts at `crate::`, also inside a list in braces.
fn imported_from_root(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for rest in code.split("crate::").skip(1) {
        if !rest.starts_with('{') {
            names.push(first_name(rest));
            continue;
        }
        let mut depth = 0;
        for (at, letter) in rest.char_indices() {
            match letter {
                '{' => depth += 1,
                '}' => depth -= 1,
                _ => {}
            }
            if depth == 0 {
                break;
            }
            if depth == 1 && matches!(letter, '{' | ',') {
                names.push(first_name(&rest[at + 1..]));
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

fn first_name(text: &str) -> &str {
    let mut names = text
        .trim_start()
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    names.next().unwrap_or_default()
}

#[test]
fn imports_are_found_in_every_form() {
    let code = "use crate::{app::{Bridge, Project}, Gate,\n sys::files,\n}; crate::store::Database::open()";
    assert_eq!(imported_from_root(code), ["app", "Gate", "sys", "store"]);
}

#[test]
fn a_layer_imports_only_those_below_it() {
    for Source { path, folder, code } in sources() {
        let path = path.display();
        let own = layer_of(&folder).unwrap_or_else(|| panic!("{path} is in no layer"));
        for name in imported_from_root(&code) {
            let used = layer_of(name)
                .unwrap_or_else(|| panic!("{path} must import {name} from its layer"));
            assert!(
                used <= own,
                "{path} imports from {name}, which lies above it"
            );
        }
    }
}

#[test]
fn only_the_store_uses_sqlite() {
    for source in sources().iter().filter(|source| source.folder != "store") {
        assert!(
            !source.code.contains("rusqlite"),
            "{}",
            source.path.display()
        );
    }
}

#[test]
fn the_gate_does_not_depend_on_which_features_exist() {
    for source in sources() {
        if ["attribution", "gate", "hosts"].contains(&source.folder.as_str()) {
            assert!(
                !source.code.contains("cfg(feature"),
                "{}",
                source.path.display()
            );
        }
    }
}

#[test]
fn the_fronts_have_all_their_methods_in_one_layer() {
    for source in sources().iter().filter(|source| source.folder != "app") {
        for front in ["impl Bridge ", "impl Project "] {
            assert!(!source.code.contains(front), "{}", source.path.display());
        }
    }
}
