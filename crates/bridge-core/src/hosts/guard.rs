//! Commands that the implementer may not run while the gate is on. This stops accidents, not an agent that sets
//! out to get around it.

use codex_peek_contract::Mode;
use tree_sitter::{Node, Parser};

use crate::sys::SHELLS;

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
const MAX_NESTING: usize = 4;

/// Nearly every command ends here, before any contract is read or parser is built.
pub(super) fn may_object(line: &str) -> bool {
    line.contains("codex")
}

/// Why `line` is denied under `mode`, if it is.
pub(super) fn objection(line: &str, mode: Mode) -> Option<String> {
    script(line, mode, MAX_NESTING).map(str::to_owned)
}

fn script(text: &str, mode: Mode, depth: usize) -> Option<&'static str> {
    if !may_object(text) || depth == 0 {
        return None;
    }
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .ok()?;
    let tree = parser.parse(text, None)?;
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        if node.kind() == "command" {
            let mut cursor = node.walk();
            let parts = node
                .child_by_field_name("name")
                .into_iter()
                .chain(node.children_by_field_name("argument", &mut cursor));
            let words: Vec<_> = parts
                .map(|part| unquoted(&text[part.byte_range()]))
                .collect();
            if let Some(reason) = command(&words, || stdin_of(node, text), mode, depth) {
                return Some(reason);
            }
        }
        pending.extend(node.named_children(&mut node.walk()));
    }
    None
}

fn unquoted(word: &str) -> String {
    shlex::split(word).map_or_else(|| word.to_owned(), |parts| parts.join(" "))
}

/// The here-document or here-string of a command.
fn stdin_of(command: Node<'_>, text: &str) -> Option<String> {
    let mut pending = vec![
        command
            .parent()
            .filter(|parent| parent.kind() == "redirected_statement")
            .unwrap_or(command),
    ];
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

/// `/opt/bin/codex.exe` and `@openai/codex@latest` are both `codex`.
fn program(word: &str) -> &str {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    let name = name.split('@').next().unwrap_or(name);
    [".exe", ".cmd", ".js"]
        .iter()
        .find_map(|ending| name.strip_suffix(ending))
        .unwrap_or(name)
}

fn command(
    words: &[String],
    stdin: impl FnOnce() -> Option<String>,
    mode: Mode,
    depth: usize,
) -> Option<&'static str> {
    let (first, arguments) = words.split_first()?;
    let wants_help = arguments
        .iter()
        .any(|word| word == "--help" || word == "-h");
    match program(first) {
        "codex" if !wants_help => {
            let subcommand = positional(arguments, CODEX_OPTIONS).next()?;
            matches!(subcommand, "exec" | "e" | "resume" | "review" | "fork").then_some(RAW_CODEX)
        }
        "codex-peek" if !wants_help => weakens(arguments, mode).then_some(WEAKENS),
        "eval" => script(&arguments.join(" "), mode, depth - 1),
        name if SHELLS.contains(&name) => {
            let is_inline = |word: &String| {
                word.starts_with('-') && !word.starts_with("--") && word.contains('c')
            };
            let inline = arguments
                .iter()
                .skip_while(|word| !is_inline(word))
                .find(|word| !word.starts_with('-'))
                .cloned();
            script(&inline.or_else(stdin)?, mode, depth - 1)
        }
        name if WRAPPERS.contains(&name) => {
            // The wrapped command is the first word that is no option, number, assignment or subcommand.
            let is_own = |at: usize| {
                let word = arguments[at].as_str();
                let is_value = at > 0
                    && [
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
                    ]
                    .contains(&arguments[at - 1].as_str());
                is_value
                    || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                    || word.contains('=')
                    || ["exec", "dlx", "run", "x"].contains(&word)
            };
            let wrapped = (0..arguments.len().min(64)).find(|&at| !is_own(at))?;
            match name {
                "watch" => script(&arguments[wrapped..].join(" "), mode, depth - 1),
                // Its first operand is the file.
                "flock" => command(&arguments[wrapped + 1..], stdin, mode, depth),
                _ => command(&arguments[wrapped..], stdin, mode, depth),
            }
        }
        _ => None,
    }
}

fn positional<'a>(
    arguments: &'a [String],
    with_value: &'a [&str],
) -> impl Iterator<Item = &'a str> {
    let is_value = |at: usize| at > 0 && with_value.contains(&arguments[at - 1].as_str());
    arguments
        .iter()
        .enumerate()
        .filter(move |(at, word)| !word.starts_with('-') && !is_value(*at))
        .map(|(_, word)| word.as_str())
}

fn weakens(arguments: &[String], mode: Mode) -> bool {
    let has = |flag: &str| {
        arguments
            .iter()
            .any(|word| word.split('=').next() == Some(flag))
    };
    match positional(arguments, &[]).take(2).collect::<Vec<_>>()[..] {
        ["off" | "waive" | "uninstall", ..]
        | ["config", "set" | "unset" | "edit" | "import"]
        | ["rule", "remove"] => true,
        ["on"] => mode > Mode::Code,
        ["on", asked] => serde_json::from_value(asked.into()).is_ok_and(|asked: Mode| asked < mode),
        ["review", ..] => has("--contract"),
        ["status"] => has("--ack"),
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
