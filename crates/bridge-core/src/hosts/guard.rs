//! Commands that the implementer may not run while the gate is on. This stops accidents, not an agent that sets
//! out to get around it.

use codex_peek_contract::Mode;
use tree_sitter::{Node, Parser};

/// The names of the usual shells.
pub(crate) const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh", "fish"];

const RAW_CODEX: &str = "codex-peek reviews this work itself when you stop, and a raw Codex call would not count. \
    For a review now run `codex-peek review`; for a question, `codex-peek ask`.";
const WEAKENS: &str =
    "Only the user may weaken the codex-peek gate or waive its findings. Ask them to run this.";

/// Programs that run the command that follows their own arguments.
const WRAPPERS: &[&str] = &[
    "bun",
    "bunx",
    "caffeinate",
    "command",
    "doas",
    "env",
    "exec",
    "flock",
    "gtimeout",
    "ionice",
    "mise",
    "nice",
    "node",
    "nohup",
    "npm",
    "npx",
    "pnpm",
    "pnpx",
    "setsid",
    "stdbuf",
    "sudo",
    "time",
    "timeout",
    "uv",
    "watch",
    "xargs",
    "yarn",
];
/// The wrappers' options whose value is a word of its own.
const WRAPPER_OPTIONS: &[&str] = &[
    "-C",
    "-u",
    "-g",
    "-s",
    "-k",
    "-I",
    "-p",
    "--package",
    "--signal",
    "--user",
];
/// The words that come between a wrapper and its command, as in `npm exec`.
const WRAPPER_SUBCOMMANDS: &[&str] = &["exec", "dlx", "run", "x"];
/// How many of a wrapper's arguments are searched for the command that it runs.
const MAX_WRAPPER_ARGUMENTS: usize = 64;
/// Codex's options whose value is a word of its own.
const CODEX_OPTIONS: &[&str] = &[
    "-C",
    "-a",
    "-c",
    "-i",
    "-m",
    "-p",
    "-s",
    "--add-dir",
    "--ask-for-approval",
    "--cd",
    "--config",
    "--disable",
    "--enable",
    "--image",
    "--local-provider",
    "--model",
    "--profile",
    "--remote",
    "--sandbox",
];
/// How many levels of scripts within scripts, such as `sh -c`, are checked.
const MAX_NESTING: usize = 4;

/// A cheap first test. It lets nearly every command through before a contract is read or a parser is built.
pub(super) fn may_object(line: &str) -> bool {
    line.contains("codex")
}

/// Why `line` is denied under `mode`, if it is.
pub(super) fn objection(line: &str, mode: Mode) -> Option<String> {
    check_script(line, mode, MAX_NESTING).map(str::to_owned)
}

/// Returns the reason to deny `text`, if any command in it has one.
fn check_script(text: &str, mode: Mode, depth_left: usize) -> Option<&'static str> {
    if !may_object(text) || depth_left == 0 {
        return None;
    }

    // The guard only stops accidents, so a script is allowed if the parser cannot be set up or gives up.
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .ok()?;
    let tree = parser.parse(text, None)?;

    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        if node.kind() == "command" {
            let words = words_of(node, text);
            if let Some(reason) = check_command(&words, || stdin_of(node, text), mode, depth_left) {
                return Some(reason);
            }
        }
        pending.extend(node.named_children(&mut node.walk()));
    }
    None
}

/// The name and the arguments of a command, without their quotes.
fn words_of(command: Node<'_>, text: &str) -> Vec<String> {
    let mut words = Vec::new();
    if let Some(name) = command.child_by_field_name("name") {
        words.push(unquoted(&text[name.byte_range()]));
    }
    for argument in command.children_by_field_name("argument", &mut command.walk()) {
        words.push(unquoted(&text[argument.byte_range()]));
    }
    words
}

fn unquoted(word: &str) -> String {
    match shlex::split(word) {
        Some(parts) => parts.join(" "),
        None => word.to_owned(),
    }
}

/// The here-document or here-string of a command.
fn stdin_of(command: Node<'_>, text: &str) -> Option<String> {
    let statement = match command.parent() {
        Some(parent) if parent.kind() == "redirected_statement" => parent,
        _ => command,
    };

    let mut pending = vec![statement];
    while let Some(node) = pending.pop() {
        match node.kind() {
            "heredoc_body" => return Some(text[node.byte_range()].to_owned()),
            "herestring_redirect" => {
                return Some(unquoted(text[node.byte_range()].trim_start_matches('<')));
            }
            _ => pending.extend(node.named_children(&mut node.walk())),
        }
    }
    None
}

/// Strips the folder, version and extension: `/opt/bin/codex.exe` and `@openai/codex@latest` are both `codex`.
fn program_name(word: &str) -> &str {
    let file_name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    let name = file_name.split('@').next().unwrap_or(file_name);
    [".exe", ".cmd", ".js"]
        .iter()
        .find_map(|extension| name.strip_suffix(extension))
        .unwrap_or(name)
}

/// Returns the reason to deny one command. Shells, `eval` and wrappers are judged by what they would run.
fn check_command(
    words: &[String],
    stdin: impl FnOnce() -> Option<String>,
    mode: Mode,
    depth_left: usize,
) -> Option<&'static str> {
    let (program, arguments) = words.split_first()?;
    let wants_help = arguments
        .iter()
        .any(|word| word == "--help" || word == "-h");

    match program_name(program) {
        "codex" if !wants_help => starts_codex_session(arguments).then_some(RAW_CODEX),
        "codex-peek" if !wants_help => weakens_gate(arguments, mode).then_some(WEAKENS),
        "eval" => check_script(&arguments.join(" "), mode, depth_left - 1),
        name if SHELLS.contains(&name) => {
            let script = inline_script(arguments).or_else(stdin)?;
            check_script(&script, mode, depth_left - 1)
        }
        name if WRAPPERS.contains(&name) => {
            let wrapped = skip_wrapper_arguments(arguments)?;
            match name {
                // `watch` joins its operands and gives them to a shell.
                "watch" => check_script(&wrapped.join(" "), mode, depth_left - 1),
                // The first operand of `flock` is the file to lock.
                "flock" => check_command(&wrapped[1..], stdin, mode, depth_left),
                _ => check_command(wrapped, stdin, mode, depth_left),
            }
        }
        _ => None,
    }
}

/// The script that a shell is given with `-c`, which may be combined with other flags, as in `-lc`.
fn inline_script(arguments: &[String]) -> Option<String> {
    let is_c_flag =
        |word: &str| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    arguments
        .iter()
        .skip_while(|word| !is_c_flag(word))
        .find(|word| !word.starts_with('-'))
        .cloned()
}

/// A wrapper's arguments, starting at the first that is no option, number, assignment or subcommand.
fn skip_wrapper_arguments(arguments: &[String]) -> Option<&[String]> {
    for (index, word) in arguments.iter().enumerate().take(MAX_WRAPPER_ARGUMENTS) {
        let belongs_to_wrapper = is_option_value(arguments, index, WRAPPER_OPTIONS)
            || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            || word.contains('=')
            || WRAPPER_SUBCOMMANDS.contains(&word.as_str());
        if !belongs_to_wrapper {
            return Some(&arguments[index..]);
        }
    }
    None
}

/// Whether the argument at `index` follows one of `options_with_value`.
fn is_option_value(arguments: &[String], index: usize, options_with_value: &[&str]) -> bool {
    index > 0 && options_with_value.contains(&arguments[index - 1].as_str())
}

/// The arguments that are neither options nor the values of `options_with_value`.
fn positional<'a>(
    arguments: &'a [String],
    options_with_value: &'a [&str],
) -> impl Iterator<Item = &'a str> {
    arguments
        .iter()
        .enumerate()
        .filter(move |(index, word)| {
            !word.starts_with('-') && !is_option_value(arguments, *index, options_with_value)
        })
        .map(|(_, word)| word.as_str())
}

/// Whether `codex` with these arguments would start or continue a session.
fn starts_codex_session(arguments: &[String]) -> bool {
    let subcommand = positional(arguments, CODEX_OPTIONS).next();
    matches!(
        subcommand,
        Some("exec" | "e" | "resume" | "review" | "fork")
    )
}

/// Whether `codex-peek` with these arguments could weaken a gate that is in `mode`.
fn weakens_gate(arguments: &[String], mode: Mode) -> bool {
    let has_flag = |flag: &str| {
        arguments
            .iter()
            .any(|word| word.split('=').next() == Some(flag))
    };
    let subcommand: Vec<_> = positional(arguments, &[]).take(2).collect();

    match subcommand[..] {
        ["off" | "waive" | "uninstall", ..]
        | ["config", "set" | "unset" | "edit" | "import"]
        | ["rule", "remove"] => true,
        // A bare `on` asks for `Mode::Code`.
        ["on"] => mode > Mode::Code,
        ["on", asked] => serde_json::from_value(asked.into()).is_ok_and(|asked: Mode| asked < mode),
        ["review", ..] => has_flag("--contract"),
        ["status"] => has_flag("--ack"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_denied_wherever_it_would_run() {
        for line in [
            "codex exec hi",
            "cd x && FOO=1 /opt/bin/codex -m m -c a=b exec hi | tail",
            "echo \"$(codex review)\"",
            "timeout -s KILL 60 env -u X A=1 nohup 'codex' resume --last",
            "npx -y @openai/codex@latest e hi",
            "npm exec --package @openai/codex -- codex exec hi",
            "bash -lc \"sh -c 'codex review'\"",
            "bash <<'EOF'\ncodex exec hi\nEOF",
            "sh <<< 'codex exec hi'",
            "eval codex exec hi",
            "flock /tmp/lock env -C /tmp uv run codex.exe exec hi",
            "watch 'codex exec hi'",
            "for x in 1; do (codex exec $x &); done",
            "codex-peek --json off",
            "~/.cargo/bin/codex-peek config set gate.guard false",
            "codex-peek waive F1 fine",
            "codex-peek on code",
            "codex-peek review --contract=weak.toml",
        ] {
            assert!(objection(line, Mode::PlanCode).is_some(), "{line}");
        }
    }

    #[test]
    fn text_that_only_mentions_one_is_not() {
        for line in [
            "grep 'codex exec' README.md",
            "git commit -m 'drop codex exec' # codex exec",
            "echo codex exec; timeout 5 echo codex exec",
            "cat > notes.md <<'EOF'\ncodex exec hi\nEOF",
            "codex --version; codex exec --help; codex -m exec login; command -v codex",
            "cargo test -p codex-peek off",
            "./scripts/codex.sh review; node codex.test.js review",
            "codex-peek review off; codex-peek config get verify; codex-peek rule add x; codex-peek on always",
        ] {
            assert_eq!(objection(line, Mode::PlanCode), None, "{line}");
        }
    }
}
