//! Recognising the commands that send work away: `git push` and `gh pr create`.

use std::path::{Path, PathBuf};

use super::shell::{commands_run_by, positional, program_name, wants_help};
use crate::gate::Push;

/// The options of git and of `git push` whose value is a word of its own.
const GIT_OPTIONS: &[&str] = &[
    "-C",
    "-c",
    "--git-dir",
    "--work-tree",
    "--namespace",
    "-o",
    "--push-option",
    "--repo",
    "--receive-pack",
    "--exec",
];
const GH_OPTIONS: &[&str] = &["-R", "--repo"];
/// The commands of git that can change which commit a branch is at.
const MOVE_BRANCHES: &[&str] = &[
    "am",
    "branch",
    "checkout",
    "cherry-pick",
    "commit",
    "merge",
    "pull",
    "rebase",
    "reset",
    "revert",
    "switch",
];

/// The pushes in the shell command `line`, which starts in `folder`.
pub(super) fn pushes_in(line: &str, folder: &Path, home: &Path) -> Vec<Push> {
    // Nearly every command is spared the parser.
    let may_push = (line.contains("push") && line.contains("git"))
        || (line.contains("gh") && line.contains(" pr "));
    if !may_push {
        return Vec::new();
    }

    let mut pushes = Vec::new();
    let mut folder = folder.to_owned();
    let mut commits_first = false;
    for words in commands_run_by(line) {
        let arguments = &words[1..];
        let has = |flags: &[&str]| arguments.iter().any(|word| flags.contains(&word.as_str()));
        if wants_help(arguments) {
            continue;
        }
        match program_name(&words[0]) {
            "cd" | "pushd" => {
                if let Some(place) = positional(arguments, &[]).next() {
                    folder = enter(&folder, place, home);
                }
            }
            "gh" if !has(&["--dry-run"]) => {
                if let ["pr", "create" | "new"] = positional(arguments, GH_OPTIONS)
                    .take(2)
                    .collect::<Vec<_>>()[..]
                {
                    pushes.push(Push::new(&folder).after_commit(commits_first));
                }
            }
            "git" => match positional(arguments, GIT_OPTIONS).collect::<Vec<_>>()[..] {
                ["push", ref rest @ ..] if !has(&["--dry-run", "-n", "--delete", "-d"]) => {
                    let mut push = Push::new(&git_folder(arguments, &folder, home))
                        .after_commit(commits_first);
                    if let [_remote, refspecs @ ..] = rest
                        && !refspecs.is_empty()
                    {
                        push.revisions = refspecs
                            .iter()
                            .filter_map(|refspec| source_of(refspec))
                            .collect();
                    }
                    if !push.revisions.is_empty() {
                        pushes.push(push);
                    }
                }
                [command, ..] => commits_first |= MOVE_BRANCHES.contains(&command),
                [] => {}
            },
            _ => {}
        }
    }
    pushes
}

/// What a refspec such as `+topic:main` sends. One that deletes, or that carries notes, sends no work.
fn source_of(refspec: &str) -> Option<String> {
    let source = refspec.trim_start_matches('+').split(':').next()?;
    let sends_work = !source.is_empty() && !source.starts_with("refs/notes/");
    sends_work.then(|| source.to_owned())
}

/// Where git works, after each `-C` among its `arguments`.
fn git_folder(arguments: &[String], folder: &Path, home: &Path) -> PathBuf {
    let mut folder = folder.to_owned();
    for [option, place] in arguments.array_windows() {
        if option == "-C" {
            folder = enter(&folder, place, home);
        }
    }
    folder
}

/// Where `cd place` leads. A place that only the shell could work out is most likely in the same project.
fn enter(folder: &Path, place: &str, home: &Path) -> PathBuf {
    match place.strip_prefix("~/").or(place.strip_prefix("$HOME/")) {
        Some(rest) => home.join(rest),
        None if place.contains(['$', '`']) => folder.to_owned(),
        None => folder.join(place),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pushes(line: &str) -> Vec<Push> {
        pushes_in(line, Path::new("/here"), Path::new("/home"))
    }

    #[test]
    fn a_push_is_found_with_its_place_and_its_commits() {
        let cases = [
            ("git push", "/here", "HEAD", false),
            (
                "git -c a=b push -u -o ci.skip origin +topic:main 2>&1 | tail",
                "/here",
                "topic",
                false,
            ),
            (
                "cd sub && timeout 60 git -C ~/other push --force origin",
                "/home/other",
                "HEAD",
                false,
            ),
            (
                "bash -lc 'git add -A && git commit -m x && git push'",
                "/here",
                "HEAD",
                true,
            ),
            (
                "cd \"$(git rev-parse --show-toplevel)\"; gh -R a/b pr create --fill",
                "/here",
                "HEAD",
                false,
            ),
        ];
        for (line, folder, revision, commits_first) in cases {
            let mut expected = Push::new(Path::new(folder)).after_commit(commits_first);
            expected.revisions = vec![revision.to_owned()];
            assert_eq!(pushes(line), [expected], "{line}");
        }
    }

    #[test]
    fn what_sends_no_work_is_no_push() {
        for line in [
            "git stash push -m x",
            "git commit -m 'git push later'",
            "git push --dry-run; git push --help",
            "git push origin --delete old; git push origin :old",
            "git push origin refs/notes/codex-peek",
            "gh pr view 3; echo gh pr create",
        ] {
            assert_eq!(pushes(line), [], "{line}");
        }
    }
}
