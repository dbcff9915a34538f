//! The commands that a shell script would run. This goes by its text alone, so it sees no alias, function or variable.

use tree_sitter::{Node, Parser};

/// The names of the usual shells.
pub(crate) const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh", "fish"];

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
/// How many levels of scripts within scripts, such as `sh -c`, are checked.
const MAX_NESTING: usize = 4;

/// A command as it is written: its words, of which there is at least one, and any text that it gets on stdin.
pub(super) struct WrittenCommand {
    pub words: Vec<String>,
    stdin: Option<String>,
}

/// The commands of `script`, in the order of its text. A script that the parser gives up on has none.
pub(super) fn commands_in(script: &str) -> Vec<WrittenCommand> {
    let mut parser = Parser::new();
    if parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .is_err()
    {
        return Vec::new();
    }
    let Some(tree) = parser.parse(script, None) else {
        return Vec::new();
    };

    let mut commands = Vec::new();
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        if node.kind() == "command" {
            let words = words_of(node, script);
            // Only a shell's input is of interest, and finding it takes a walk up the tree.
            let has_shell = words
                .iter()
                .any(|word| SHELLS.contains(&program_name(word)));
            let stdin = if has_shell {
                stdin_of(node, script)
            } else {
                None
            };
            commands.push(WrittenCommand { words, stdin });
        }
        let first_child = pending.len();
        pending.extend(node.named_children(&mut node.walk()));
        pending[first_child..].reverse();
    }
    commands.retain(|command| !command.words.is_empty());
    commands
}

/// The words of each command that `script` would run. Shells, `eval` and wrappers give way to what they run.
pub(super) fn commands_run_by(script: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    add_script(&mut commands, script, MAX_NESTING);
    commands
}

fn add_script(commands: &mut Vec<Vec<String>>, script: &str, depth_left: usize) {
    if depth_left == 0 {
        return;
    }
    for WrittenCommand { words, stdin } in commands_in(script) {
        let mut words = &words[..];
        while let Some((program, arguments)) = words.split_first() {
            let name = program_name(program);
            let wrapped = || skip_wrapper_arguments(arguments).unwrap_or_default();
            let inner_script = match name {
                "eval" => Some(arguments.join(" ")),
                // `watch` joins its operands and gives them to a shell.
                "watch" => Some(wrapped().join(" ")),
                _ if SHELLS.contains(&name) => inline_script(arguments).or(stdin),
                // The first operand of `flock` is the file to lock.
                "flock" => {
                    words = wrapped().get(1..).unwrap_or_default();
                    continue;
                }
                _ if WRAPPERS.contains(&name) => {
                    words = wrapped();
                    continue;
                }
                _ => None,
            };
            match inner_script {
                Some(script) => add_script(commands, &script, depth_left - 1),
                None => commands.push(words.to_vec()),
            }
            break;
        }
    }
}

pub(super) fn wants_help(arguments: &[String]) -> bool {
    arguments
        .iter()
        .any(|word| word == "--help" || word == "-h")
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
pub(super) fn program_name(word: &str) -> &str {
    let file_name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    let name = file_name.split('@').next().unwrap_or(file_name);
    [".exe", ".cmd", ".js"]
        .iter()
        .find_map(|extension| name.strip_suffix(extension))
        .unwrap_or(name)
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
pub(super) fn positional<'a>(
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
