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
/// The commands of git that bring the work of the revisions they name into the current branch.
const TAKE_IN: &[&str] = &["cherry-pick", "merge", "rebase", "reset"];
/// The options with which `git checkout` and `git switch` name a new branch.
const NEW_BRANCH: &[&str] = &["-b", "-B", "-c", "-C"];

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
    // What `HEAD` will be by the time of the push, and what else the commands before it bring in.
    let mut head = "HEAD".to_owned();
    let mut taken_in = Vec::new();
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
                    let mut push = Push::new(&folder).after_commit(commits_first);
                    push.revisions = vec![head.clone()];
                    push.revisions.extend_from_slice(&taken_in);
                    pushes.push(push);
                }
            }
            "git" => match positional(arguments, GIT_OPTIONS).collect::<Vec<_>>()[..] {
                ["push", ref rest @ ..] if !has(&["--dry-run", "-n", "--delete", "-d"]) => {
                    let mut push = Push::new(&git_folder(arguments, &folder, home))
                        .after_commit(commits_first);
                    push.revisions = sent_by(rest.get(1..).unwrap_or_default(), arguments, &head);
                    if !push.revisions.is_empty() {
                        push.revisions.extend_from_slice(&taken_in);
                        pushes.push(push);
                    }
                }
                ["commit", ..] => commits_first = true,
                ["checkout" | "switch", .., target] if !has(&["--"]) && !has(NEW_BRANCH) => {
                    head = target.to_owned()
                }
                ["checkout" | "switch", .., start] if !has(&["--"]) => {
                    taken_in.push(start.to_owned())
                }
                [command, ref named @ ..] if TAKE_IN.contains(&command) => {
                    taken_in.extend(named.iter().map(|&revision| revision.to_owned()));
                }
                _ => {}
            },
            _ => {}
        }
    }
    pushes
}

/// The revisions that a `git push` with these `refspecs` and `arguments` sends.
fn sent_by(refspecs: &[&str], arguments: &[String], head: &str) -> Vec<String> {
    let mut revisions = Vec::new();
    for argument in arguments {
        let groups: &[&str] = match argument.as_str() {
            "--all" | "--branches" => &["refs/heads/"],
            "--tags" => &["refs/tags/"],
            "--mirror" => &["refs/heads/", "refs/tags/"],
            _ => &[],
        };
        revisions.extend(groups.iter().map(|&group| group.to_owned()));
    }
    if refspecs.is_empty() && revisions.is_empty() {
        return vec![head.to_owned()];
    }
    for source in refspecs.iter().filter_map(|refspec| source_of(refspec)) {
        revisions.push(if source == "HEAD" {
            head.to_owned()
        } else {
            source
        });
    }
    revisions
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
