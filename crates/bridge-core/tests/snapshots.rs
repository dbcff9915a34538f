//! Snapshots against git's own answer: what `git add -A` would stage.
#![cfg(unix)]

use std::{collections::BTreeMap, path::PathBuf, process::Command, time::Duration};

use codex_peek_bridge_core::Worktree;
use codex_peek_contract::{Entry, FileMode, RepoPath};
use proptest::{prelude::*, test_runner::RngSeed};

struct Repository {
    home: tempfile::TempDir,
    root: PathBuf,
}

impl Repository {
    fn new(script: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let repository = Self {
            root: home.path().canonicalize().unwrap().join("repo"),
            home,
        };
        std::fs::create_dir(&repository.root).unwrap();
        repository.sh(script);
        repository
    }

    fn sh(&self, script: &str) -> Vec<u8> {
        let mut command = Command::new("sh");
        command
            .args(["-ec", script])
            .current_dir(&self.root)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command
            .env("HOME", self.home.path())
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("EMAIL", "user@example.com");
        let output = command
            .env("GIT_AUTHOR_NAME", "User")
            .env("GIT_COMMITTER_NAME", "User")
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{script}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }

    fn ours(&self) -> BTreeMap<RepoPath, Entry> {
        let snapshot = Worktree::new(&self.root, &self.home.path().join("state"))
            .snapshot()
            .unwrap();
        assert!(
            snapshot
                .files()
                .all(|(path, entry)| snapshot.get(&path) == Some(entry))
        );
        snapshot.files().collect()
    }

    /// A copy of the index takes the files, so that the repository stays as it is.
    fn gits(&self) -> BTreeMap<RepoPath, Entry> {
        let listing = self.sh("rm -f ~/index; cp -p .git/index ~/index 2>/dev/null || true; export GIT_INDEX_FILE=~/index; git add -A --sparse; git ls-files -sz");
        let entries = listing
            .split(|&byte| byte == 0)
            .filter(|line| !line.is_empty())
            .map(|line| {
                let tab = line.iter().position(|&byte| byte == b'\t').unwrap();
                let words: Vec<_> = str::from_utf8(&line[..tab]).unwrap().split(' ').collect();
                let mode = match words[0] {
                    "100755" => FileMode::Executable,
                    "120000" => FileMode::Symlink,
                    _ => FileMode::File,
                };
                (
                    line[tab + 1..].to_vec().into(),
                    Entry {
                        mode,
                        id: words[1].parse().unwrap(),
                    },
                )
            });
        entries.collect()
    }
}

const FILES: &str = "mkdir -p d/e; echo a > a; echo b > d/b; echo c > d/e/c; ln -s a link";
const COMMIT: &str = "git add -A; git commit -qm start";

#[test]
fn every_kind_of_repository_matches_git() {
    let kinds = [
        ("git init -q", ":"),
        ("git init -q --object-format=sha256", COMMIT),
        ("git init -q --ref-format=reftable", COMMIT),
        (
            "git init -q",
            "git add -A; git update-index --split-index; echo z > z; git add z",
        ),
        (
            "git init -q",
            "git add -A; git update-index --index-version 4",
        ),
        (
            "git init -q",
            "git add -A; git commit -qm start; git sparse-checkout set other",
        ),
        (
            "git init -q",
            "git add -A; git commit -qm start; git sparse-checkout set --sparse-index other",
        ),
        (
            "git init -q; git config core.fileMode false",
            "git add -A; git update-index --chmod=+x d/b",
        ),
        (
            "git init -q; git config core.autocrlf true",
            "printf 'x\\r\\n' > crlf; printf '\\0\\r\\n' > binary",
        ),
        (
            "git init -q",
            "printf 'x\\r\\n' > a; git add -A; echo '* text=auto ident' > .gitattributes; echo '$Id: 1 $' > id",
        ),
        (
            "git init -q; git config core.excludesFile \"$HOME/ignore\"; echo b > ~/ignore; echo c > .git/info/exclude",
            ":",
        ),
        (
            "git init -q",
            "echo x > \"$(printf 'caf\\351')\"; mkfifo pipe; git add -N a",
        ),
    ];
    for (init, then) in kinds {
        let repository = Repository::new(&format!("{init}; {FILES}; {then}"));
        assert_eq!(repository.ours(), repository.gits(), "{init}; {then}");
        repository.sh("printf 'more\\r\\n' >> a; echo new > new; chmod +x new");
        assert_eq!(
            repository.ours(),
            repository.gits(),
            "{init}; {then}; edited"
        );
    }
}

#[test]
fn an_lfs_file_is_its_pointer_and_no_filter_runs() {
    let repository = Repository::new(
        "git init -q; git config filter.lfs.clean 'touch ~/ran'; echo 'big filter=lfs' > .gitattributes; printf abc > big",
    );
    let sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let pointer = repository.sh(&format!("printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:{sha256}\\nsize 3\\n' | git hash-object --stdin"));
    assert_eq!(
        format!("{}\n", repository.ours()[&"big".into()].id).as_bytes(),
        pointer
    );
    assert!(!repository.home.path().join("ran").exists());
}

#[test]
fn nested_repositories_have_their_own_rules_and_linked_worktrees_are_left_out() {
    let repository = Repository::new(&format!(
        "git init -q; echo '*.outer' > .gitignore; {COMMIT}; git worktree add -q linked; git init -q inner; cd inner; echo '*.inner' > .gitignore; touch x.inner x.outer"
    ));
    assert_eq!(
        repository
            .ours()
            .keys()
            .map(ToString::to_string)
            .collect::<Vec<_>>(),
        [".gitignore", "inner/.gitignore", "inner/x.outer"]
    );
}

#[test]
fn an_edit_is_seen_whatever_the_index_or_the_times_claim() {
    let repository = Repository::new(&format!(
        "git init -q; {FILES}; {COMMIT}; git update-index --assume-unchanged a; git update-index --skip-worktree d/b"
    ));
    std::thread::sleep(Duration::from_millis(50));
    let before = repository.ours();
    repository.sh("cp -p a ~/old; echo A > a; touch -r ~/old a; echo B > d/b");
    assert_eq!(
        repository
            .ours()
            .into_iter()
            .filter(|(path, entry)| before[path] != *entry)
            .count(),
        2
    );
}

fn operation() -> impl Strategy<Value = String> {
    let path = || {
        prop::sample::select(vec![
            "a", "b.x", "d", "d/b", "d/e", "d/e/c", "d/f.x", "n/ew",
        ])
    };
    let folder = || prop::sample::select(vec![".", "d", "d/e"]);
    let pattern = prop::sample::select(vec!["", "*.x", "e/", "*", "!f.x", "/b"]);
    let attribute = prop::sample::select(vec!["", "* text", "*.x -text", "* text=auto"]);
    prop_oneof![
        4 => (path(), "[ab]{0,2}(\\\\r\\\\n)?").prop_map(|(path, text)| format!("mkdir -p $(dirname {path}); printf '{text}' > {path}")),
        1 => path().prop_map(|path| format!("rm -rf {path}")),
        1 => (path(), path()).prop_map(|(from, to)| format!("mv {from} {to}")),
        1 => path().prop_map(|path| format!("rm -rf {path}; ln -s ~/nowhere {path}")),
        1 => (path(), "[+-]").prop_map(|(path, sign)| format!("test -f {path} && chmod {sign}x {path}")),
        2 => (folder(), pattern).prop_map(|(folder, pattern)| format!("echo '{pattern}' > {folder}/.gitignore")),
        1 => (folder(), attribute).prop_map(|(folder, line)| format!("echo '{line}' > {folder}/.gitattributes")),
        1 => path().prop_map(|path| format!("git add -f {path}")),
        1 => path().prop_map(|path| format!("git rm -rqf --cached {path}")),
        1 => Just("echo d >> .git/info/exclude".to_owned()),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, max_shrink_iters: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_snapshot_matches_git_after_any_operations(steps in prop::collection::vec((operation(), any::<bool>()), 1..12)) {
        let repository = Repository::new(&format!("git init -q; {FILES}; {COMMIT}"));
        for (operation, settle) in steps {
            // An operation that does not fit the tree just fails.
            repository.sh(&format!("({operation}) || true"));
            // Only stamps that have settled are cached, and it is the cache that is under test.
            std::thread::sleep(Duration::from_millis(if settle { 30 } else { 0 }));
            prop_assert_eq!(repository.ours(), repository.gits());
        }
    }
}
