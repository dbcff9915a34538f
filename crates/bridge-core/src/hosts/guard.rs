//! Commands that the implementer may not run while the gate is on. This stops accidents, not an agent that sets
//! out to get around it.

use codex_peek_contract::{Mode, SKIP_MARKER};

use super::shell::{commands_run_by, positional, program_name, wants_help};

const RAW_CODEX: &str = "codex-peek reviews this work itself when you stop, and a raw Codex call would not count. \
    For a review now run `codex-peek review`; for a question, `codex-peek ask`.";
const WEAKENS: &str =
    "Only the user may weaken the codex-peek gate or waive its findings. Ask them to run this.";

/// Programs that can give a session a prompt.
const PROMPTERS: &[&str] = &[
    "claude",
    "codex",
    "copilot",
    "cursor-agent",
    "gemini",
    "qwen",
    "screen",
    "tmux",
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
/// A cheap first test. It lets nearly every command through before a contract is read or a parser is built.
pub(super) fn may_object(line: &str) -> bool {
    line.contains("codex") || has_skip_marker(line)
}

fn has_skip_marker(text: &str) -> bool {
    text.contains('[') && text.to_ascii_lowercase().contains(SKIP_MARKER)
}

/// Why `line` is denied under `mode`, if it is.
pub(super) fn objection(line: &str, mode: Mode) -> Option<String> {
    let commands = commands_run_by(line);
    if let Some(reason) = commands.iter().find_map(|words| check_command(words, mode)) {
        return Some(reason.to_owned());
    }

    // A session that the implementer starts or types into would take the marker for a person's.
    let prompts_an_agent = |words: &Vec<String>| PROMPTERS.contains(&program_name(&words[0]));
    (has_skip_marker(line) && commands.iter().any(prompts_an_agent)).then(|| WEAKENS.to_owned())
}

/// Returns the reason to deny one command.
fn check_command(words: &[String], mode: Mode) -> Option<&'static str> {
    let (program, arguments) = words.split_first()?;
    if wants_help(arguments) {
        return None;
    }
    match program_name(program) {
        "codex" => starts_codex_session(arguments).then_some(RAW_CODEX),
        "codex-peek" => weakens_gate(arguments, mode).then_some(WEAKENS),
        _ => None,
    }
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
            "echo 'Edit it [skip review]' | claude -p",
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
            "grep -F '[skip review]' README.md",
            "./scripts/codex.sh review; node codex.test.js review",
            "codex-peek review off; codex-peek config get verify; codex-peek rule add x; codex-peek on always",
        ] {
            assert_eq!(objection(line, Mode::PlanCode), None, "{line}");
        }
    }
}
