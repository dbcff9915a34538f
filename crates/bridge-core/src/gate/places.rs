//! Where a shell command says that it will work.

use std::path::{Path, PathBuf};

/// A long command is mostly the text of a file, and a hook must stay quick.
const READ_BYTES: usize = 4096;
const MAX_PLACES: usize = 16;
/// The commands of git that leave the files and the branch alone.
const GIT_QUERIES: [&str; 11] = [
    "blame",
    "branch",
    "diff",
    "fetch",
    "grep",
    "log",
    "ls-files",
    "remote",
    "rev-parse",
    "show",
    "status",
];

/// The folders that `command` enters and the files that it redirects to, when it starts in `folder`.
///
/// This is a guess from its words. A wrong one has the turn reviewed for what others write there meanwhile, so
/// merely naming a path is not enough.
pub(super) fn places_in(command: &str, folder: &Path, home: &Path) -> Vec<PathBuf> {
    let command = &command[..command.floor_char_boundary(READ_BYTES)];
    let words = words_of(command);

    let mut current = folder.to_owned();
    let mut places = Vec::new();
    for (position, pair) in words.windows(2).enumerate() {
        let place = || match pair[1]
            .strip_prefix("~/")
            .or(pair[1].strip_prefix("$HOME/"))
        {
            Some(rest) => home.join(rest),
            None => current.join(pair[1]),
        };
        let is_query = || {
            words
                .get(position + 2)
                .is_some_and(|next| GIT_QUERIES.contains(next))
        };
        match pair[0] {
            "cd" | "pushd" => {
                current = place();
                places.push(current.clone());
            }
            "-C" if !is_query() => places.push(place()),
            ">" if pair[1].contains('/') && !pair[1].starts_with("/dev/") => places.push(place()),
            _ => {}
        }
    }
    places.truncate(MAX_PLACES);
    places
}

/// The words without their quotes. A redirection of output is the word `>`.
fn words_of(command: &str) -> Vec<&str> {
    let ends_word = |letter: char| letter.is_whitespace() || ";&|()<>".contains(letter);
    let mut words = Vec::new();
    let mut rest = command;
    while let Some(first) = rest.chars().next() {
        let after_first = &rest[first.len_utf8()..];
        if first == '"' || first == '\'' {
            let (word, after) = after_first.split_once(first).unwrap_or((after_first, ""));
            words.push(word);
            rest = after;
        } else if ends_word(first) {
            if first == '>' {
                words.push(">");
            }
            rest = after_first;
        } else {
            let (word, after) = rest.split_at(rest.find(ends_word).unwrap_or(rest.len()));
            words.push(word);
            rest = after;
        }
    }
    words
}

#[test]
fn a_command_names_where_it_writes_and_not_where_it_reads() {
    let places = |command| places_in(command, Path::new("/here"), Path::new("/home"));
    assert_eq!(
        places("(cd '../my tree' && cd src; make)"),
        ["/here/../my tree", "/here/../my tree/src"].map(PathBuf::from)
    );
    assert_eq!(
        places("git -C ~/main merge x; echo a>>../b/c 2>/dev/null"),
        ["/home/main", "/here/../b/c"].map(PathBuf::from)
    );
    assert!(places("cat ../other/a.txt; git -C ../other log; echo 'cd ../other'").is_empty());
}
