//! The front page of `--help`, on which the commands are grouped.

use clap::{Command, CommandFactory, builder::Styles};

use crate::arguments::Arguments;

const GROUPS: &[(&str, &[&str])] = &[
    ("Set up", &["setup", "doctor", "uninstall"]),
    ("The gate", &["on", "off", "config", "rule"]),
    (
        "Reviews",
        &["review", "findings", "waive", "proof", "measure", "scout"],
    ),
    ("The reviewer's session", &["ask", "link", "unlink", "job"]),
    ("Work for other agents", &["delegate", "run", "dsh"]),
    ("Several agents", &["panel", "peer", "live"]),
    (
        "What is going on",
        &[
            "status",
            "dashboard",
            "statusline",
            "stats",
            "usage",
            "find",
            "show",
        ],
    ),
    ("For other programs", &["hook", "mcp", "completions", "man"]),
];

const EXAMPLES: &str = "  codex-peek setup
  codex-peek config set gate.checks '[\"cargo test\"]'
  codex-peek rule add --reviewer \"Every new option is documented.\"
  codex-peek proof verify origin/main...HEAD";

/// The whole command line, with our front page in place of clap's flat list of commands.
pub fn command() -> Command {
    let command = Arguments::command();
    let template = front_page(&command);
    command.help_template(template)
}

fn front_page(command: &Command) -> String {
    let styles = Styles::default();
    let header = styles.get_header();
    let literal = styles.get_literal();

    let mut page = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (title, names) in GROUPS {
        page += &format!("\n{header}{title}:{header:#}\n");
        for name in *names {
            if let Some(subcommand) = command.find_subcommand(name) {
                let about = subcommand.get_about().unwrap_or_default();
                page += &format!("  {literal}{name:<12}{literal:#} {about}\n");
            }
        }
    }

    page += &format!("\n{header}Options:{header:#}\n{{options}}\n");
    page += &format!("\n{header}Examples:{header:#}\n{EXAMPLES}\n");
    page += "\nExit codes: 0 yes, 1 no, 2 usage, 3 refused, 4 could not tell.\n";
    page
}

#[test]
fn every_command_is_in_a_group() {
    let mut visible: Vec<_> = command()
        .get_subcommands()
        .filter(|each| !each.is_hide_set())
        .map(|each| each.get_name().to_owned())
        .collect();
    let mut grouped: Vec<_> = GROUPS
        .iter()
        .flat_map(|(_, names)| names.iter().copied())
        .collect();

    visible.sort();
    grouped.sort();
    assert_eq!(visible, grouped);
    command().debug_assert();
}
