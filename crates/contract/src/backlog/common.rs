//! Lines that any file may have, and that therefore do not show whose work a file holds.

use std::{collections::HashSet, sync::LazyLock};

use bstr::ByteSlice;

use super::lines::is_in_word;

/// How a line starts that only says what a file is or what it uses.
const PREAMBLES: [&str; 12] = [
    "#!",
    "#[",
    "#import ",
    "#include",
    "#pragma ",
    "extern crate ",
    "from ",
    "import ",
    "package ",
    "require ",
    "use ",
    "using ",
];

/// Keywords, and names that most programs have.
const WORDS: &str = "\
    abstract and any append args argv array assert async await begin body bool boolean break case catch cfg char \
    class classmethod close coding console const constructor context continue count ctx data dataclass debug def \
    default defer delete dict div done double elif else elsif end endif enum err error errors esac except exception \
    exit expect export exports extends false file final finally float fmt for func function get getlogger head \
    hello html impl index info init input int interface item items key kwargs lambda len length let line list log \
    logger logging loop main map match message mod module mut name new next nil none not notimplementederror null \
    number object open options out output override panic pass path pipefail print printf println private property \
    protected pub public push raise range req request require res response result results ret return run script \
    self set some span static staticmethod std str strict string struct super switch sys test tests then this \
    throw todo true try type undefined unimplemented unreachable unwrap use utf val value values var vec void when \
    where while with world yield";

static COMMON_WORDS: LazyLock<HashSet<&[u8]>> =
    LazyLock::new(|| WORDS.split_whitespace().map(str::as_bytes).collect());

/// Whether `line` is an import or the like, or has no word that is particular to it.
pub(super) fn is_common(line: &[u8]) -> bool {
    let line = line.trim();
    if PREAMBLES.iter().any(|start| line.starts_with_str(start)) {
        return true;
    }
    line.split(|&byte| !is_in_word(byte)).all(|word| {
        let word = word.trim_with(|letter| letter == '_');
        word.len() <= 2 || COMMON_WORDS.contains(word.to_ascii_lowercase().as_slice())
    })
}

#[test]
fn only_a_line_with_a_word_of_its_own_tells() {
    for line in [
        "}",
        "    return None",
        "if err != nil {",
        "import collections",
        "if __name__ == \"__main__\":",
        "x = 10",
    ] {
        assert!(is_common(line.as_bytes()), "{line}");
    }
    for line in ["return total", "timeout = 30", "BUG", "합계"] {
        assert!(!is_common(line.as_bytes()), "{line}");
    }
}
