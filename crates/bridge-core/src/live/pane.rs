//! Typing into a session's tmux pane, and only ever into its empty prompt.

use std::{
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::LiveSession;
use crate::sys::{Environment, Error, Observer, Result, process};

/// Both hosts take an Enter that follows a paste at once as part of it.
const SETTLE: Duration = Duration::from_millis(400);
/// What starts the input line of Claude Code, and of Codex.
const PROMPTS: [&str; 2] = ["❯\u{a0}", "› "];

/// A pane of a tmux server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pane {
    /// The server's socket.
    pub socket: PathBuf,
    /// Its id, such as `%3`.
    pub id: String,
}

#[derive(Debug, PartialEq, Eq)]
enum Screen {
    Empty,
    Draft,
    Working,
    /// Anything that we do not know to be the prompt.
    Other,
}

/// `rows` has tmux's colour codes. A dialog moves or hides the prompt, so only the cursor's place in it counts.
fn read_screen(rows: &str, (x, y): (usize, usize)) -> Screen {
    // What is dim is a suggestion, not input.
    let mut is_dim = false;
    let mut visible = |row: &str, with_dim: bool| {
        let mut pieces = row.split("\x1b[");
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |text, piece| {
            let (codes, rest) = piece.split_once('m').unwrap_or_default();
            is_dim = match codes {
                "2" | "0;2" => true,
                _ => is_dim && !codes.starts_with('0') && codes != "22",
            };
            text + if with_dim || !is_dim { rest } else { "" }
        })
    };
    let typed: Vec<_> = rows
        .lines()
        .take(y + 1)
        .map(|row| visible(row, false))
        .collect();
    let is_choice = |input: &str| {
        input
            .trim_start_matches(|c: char| c.is_ascii_digit())
            .starts_with(". ")
    };
    let input = |row: &str| {
        PROMPTS
            .iter()
            .find_map(|prompt| Some(format!("{row} ").strip_prefix(prompt)?.to_owned()))
    };
    // The rows of a draft after its first are indented.
    let start = typed
        .iter()
        .rposition(|row| !row.is_empty() && !row.starts_with("  "))
        .filter(|_| typed.len() > y && x >= 2);
    match start
        .and_then(|start| input(&typed[start]))
        .filter(|input| !is_choice(input))
    {
        None => Screen::Other,
        _ if rows
            .lines()
            .skip(y.saturating_sub(5))
            .any(|row| visible(row, true).contains("esc to interrupt")) =>
        {
            Screen::Working
        }
        Some(input) if input.trim().is_empty() && x == 2 && start == Some(y) => Screen::Empty,
        Some(_) => Screen::Draft,
    }
}

impl Pane {
    pub(super) fn of(environment: &Environment) -> Option<Self> {
        let socket = environment
            .get("TMUX")?
            .to_str()?
            .rsplitn(3, ',')
            .last()?
            .into();
        Some(Self {
            socket,
            id: environment.get("TMUX_PANE")?.to_str()?.into(),
        })
    }
}

pub(super) struct Keyboard<'a> {
    environment: &'a Environment,
    session: &'a LiveSession,
    pane: &'a Pane,
}

impl<'a> Keyboard<'a> {
    /// Only if the host is the pane's foreground program. A shell there would run what we type.
    pub fn of(environment: &'a Environment, session: &'a LiveSession) -> Option<Self> {
        Some(Self {
            environment,
            session,
            pane: session.pane.as_ref()?,
        })
        .filter(Self::is_in_front)
    }

    fn is_in_front(&self) -> bool {
        let mut ps = self.environment.command("ps", Path::new("/"));
        ps.args([
            "-o",
            "tty=",
            "-o",
            "stat=",
            "-p",
            &self.session.process.id.to_string(),
        ]);
        let (Ok(process), Ok(tty)) = (
            process::output(ps, Duration::from_secs(10)),
            self.ask("#{pane_tty}"),
        ) else {
            return false;
        };
        matches!(process.split_whitespace().collect::<Vec<_>>()[..], [own, state]
            if tty.trim().strip_prefix("/dev/") == Some(own) && state.contains('+') && !state.starts_with('T'))
    }

    fn tmux(&self, command: &str, arguments: &[&str], input: &str) -> Result<String> {
        let mut tmux = self.environment.command("tmux", Path::new("/"));
        tmux.args(["-u", "-S"]).arg(&self.pane.socket).arg(command);
        tmux.args(
            (command != "load-buffer")
                .then_some(["-t", &self.pane.id])
                .into_iter()
                .flatten(),
        )
        .args(arguments);
        process::output_for(tmux, input, Duration::from_secs(10))
            .map_err(|reason| Error::Unavailable(format!("tmux failed: {reason}")))
    }

    fn ask(&self, format: &str) -> Result<String> {
        self.tmux("display-message", &["-p", format], "")
    }

    fn look(&self) -> Result<Screen> {
        // Keys would go to the copy mode, or to other panes as well.
        let state = self.ask("#{cursor_x} #{cursor_y} #{pane_in_mode} #{pane_synchronized}")?;
        Ok(
            match state
                .split_whitespace()
                .filter_map(|number| number.parse().ok())
                .collect::<Vec<_>>()[..]
            {
                [x, y, 0, 0] if self.is_in_front() => {
                    read_screen(&self.tmux("capture-pane", &["-p", "-e"], "")?, (x, y))
                }
                _ => Screen::Other,
            },
        )
    }

    /// Waits for the end of a running turn, in which a dialog could come up between our look and our Enter.
    pub fn submit(
        &self,
        text: &str,
        buffer: &str,
        deadline: Instant,
        observer: &dyn Observer,
    ) -> Result<()> {
        let refuse = |why: &str| {
            Err(Error::Refused(format!(
                "{why} in the tmux pane {}",
                self.pane.id
            )))
        };
        loop {
            match self.look()? {
                Screen::Empty => break,
                Screen::Working if Instant::now() < deadline && observer.keep_going() => {
                    thread::sleep(SETTLE)
                }
                Screen::Working => return refuse("nothing was sent: the session is still working"),
                Screen::Draft => return refuse("nothing was sent: someone has begun to type"),
                Screen::Other => {
                    return refuse(
                        "nothing was sent: a question or another screen waits for a person",
                    );
                }
            }
        }
        self.tmux("load-buffer", &["-b", buffer, "-"], text)?;
        self.tmux("paste-buffer", &["-p", "-d", "-b", buffer], "")?;
        if self.once_not(Screen::Empty)? != Screen::Draft {
            return refuse("the message was pasted but not submitted, since the screen changed");
        }
        self.tmux("send-keys", &["Enter"], "")?;
        if self.once_not(Screen::Draft)? == Screen::Draft {
            refuse("the message was not taken, and is still")
        } else {
            Ok(())
        }
    }

    /// The screen when it has moved on from `old`, or has had five seconds to.
    fn once_not(&self, old: Screen) -> Result<Screen> {
        let mut looks = (0..12).map(|_| {
            thread::sleep(SETTLE);
            self.look()
        });
        Ok(looks
            .find(|screen| screen.as_ref().ok() != Some(&old))
            .transpose()?
            .unwrap_or(old))
    }
}

#[test]
fn only_an_empty_prompt_under_the_cursor_is_ready() {
    for (rows, cursor, expected) in [
        (
            "❯ earlier\n───\n\x1b[39m❯\u{a0}\n───",
            (2, 2),
            Screen::Empty,
        ),
        (
            "\x1b[1m›\x1b[0m \x1b[2mExplain this codebase\x1b[0m",
            (2, 0),
            Screen::Empty,
        ),
        ("❯\u{a0}half a thought", (2, 0), Screen::Draft),
        ("› one\n  two", (5, 1), Screen::Draft),
        (
            "❯\u{a0}\n───\n  \x1b[2mesc to interrupt",
            (2, 0),
            Screen::Working,
        ),
        (
            " Do you want to proceed?\n ❯ 1. Yes\n   2. No",
            (1, 1),
            Screen::Other,
        ),
        (
            "Do you trust this folder?\n› 1. Yes, continue\n  2. No\n\n  Press enter",
            (13, 4),
            Screen::Other,
        ),
        ("❯\u{a0}\n$ ", (2, 1), Screen::Other),
        ("", (2, 0), Screen::Other),
    ] {
        assert_eq!(read_screen(rows, cursor), expected, "{rows:?}");
    }
}
