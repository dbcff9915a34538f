//! Typing into a session's tmux pane, and only ever into its empty prompt.

use std::{
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::{
    LiveSession,
    screen::{Screen, read_screen},
};
use crate::sys::{Environment, Error, Observer, Result, process};

/// The pause before each further look at the screen. Without it, both hosts take the Enter as part of the paste.
const SETTLE: Duration = Duration::from_millis(400);
/// How often to look at a screen that is expected to change. With `SETTLE`, that is about five seconds.
const MAX_LOOKS: usize = 12;
/// How many looks in a row must agree, and the pause between them. One look may catch the host while it redraws.
const AGREEING_LOOKS: usize = 3;
const REDRAW: Duration = Duration::from_millis(60);
/// How many looks a screen gets to come to rest.
const MAX_UNSTEADY_LOOKS: usize = 50;
const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);

/// A pane of a tmux server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pane {
    /// The server's socket.
    pub socket: PathBuf,
    /// Its id, such as `%3`.
    pub id: String,
}

impl Pane {
    /// The pane that this process runs in, if any.
    pub(super) fn of(environment: &Environment) -> Option<Self> {
        // `TMUX` is `socket,pid,session`, and the socket's path may itself contain commas.
        let server = environment.get("TMUX")?.to_str()?;
        let socket = server.rsplitn(3, ',').last()?;
        let id = environment.get("TMUX_PANE")?.to_str()?;
        Some(Self {
            socket: socket.into(),
            id: id.into(),
        })
    }
}

/// Types into the pane of one session.
pub(super) struct Keyboard<'a> {
    environment: &'a Environment,
    session: &'a LiveSession,
    pane: &'a Pane,
}

impl<'a> Keyboard<'a> {
    /// Returns `None` unless the host is the foreground program of its pane, since a shell would run what is typed.
    pub fn of(environment: &'a Environment, session: &'a LiveSession) -> Option<Self> {
        let keyboard = Self {
            environment,
            session,
            pane: session.pane.as_ref()?,
        };
        keyboard.is_host_in_foreground().then_some(keyboard)
    }

    /// If `ps` or tmux fails, the answer is no, so that nothing is typed in doubt.
    fn is_host_in_foreground(&self) -> bool {
        let host_id = self.session.process.id.to_string();
        let mut ps = self.environment.command("ps", Path::new("/"));
        ps.args(["-o", "tty=", "-o", "stat=", "-p", &host_id]);
        let ps_output = process::output(ps, COMMAND_TIMEOUT);
        let pane_tty = self.query("#{pane_tty}");
        let (Ok(ps_output), Ok(pane_tty)) = (ps_output, pane_tty) else {
            return false;
        };

        let columns: Vec<_> = ps_output.split_whitespace().collect();
        let [host_tty, state] = columns[..] else {
            return false;
        };
        let is_in_pane = pane_tty.trim().strip_prefix("/dev/") == Some(host_tty);
        let is_in_foreground = state.contains('+');
        let is_stopped = state.starts_with('T');
        is_in_pane && is_in_foreground && !is_stopped
    }

    fn tmux(&self, command: &str, arguments: &[&str], input: &str) -> Result<String> {
        let mut tmux = self.environment.command("tmux", Path::new("/"));
        tmux.args(["-u", "-S"]).arg(&self.pane.socket).arg(command);
        // A buffer belongs to the server, not to a pane.
        if command != "load-buffer" {
            tmux.args(["-t", &self.pane.id]);
        }
        tmux.args(arguments);

        process::output_for(tmux, input, COMMAND_TIMEOUT)
            .map_err(|reason| Error::Unavailable(format!("tmux failed: {reason}")))
    }

    /// Has tmux expand `format` for the pane.
    fn query(&self, format: &str) -> Result<String> {
        self.tmux("display-message", &["-p", format], "")
    }

    /// What the host shows, once several looks in a row agree on it.
    fn current_screen(&self) -> Result<Screen> {
        let screen = steady_screen(|| self.look(), REDRAW)?;
        if !self.is_host_in_foreground() {
            return Ok(Screen::Other);
        }
        Ok(screen)
    }

    fn look(&self) -> Result<Screen> {
        // One call reads both the cursor and the rows, so that the screen cannot scroll in between.
        let format = "#{cursor_x} #{cursor_y} #{pane_in_mode} #{pane_synchronized}";
        let pane = &self.pane.id;
        let arguments = ["-p", format, ";", "capture-pane", "-t", pane, "-p", "-e"];
        let output = self.tmux("display-message", &arguments, "")?;
        let (state, rows) = output.split_once('\n').unwrap_or_default();
        let numbers: Vec<usize> = state
            .split_whitespace()
            .filter_map(|number| number.parse().ok())
            .collect();

        // Both flags must be off. Otherwise the keys would go to the copy mode, or to other panes as well.
        let [x, y, 0, 0] = numbers[..] else {
            return Ok(Screen::Other);
        };
        Ok(read_screen(rows, (x, y)))
    }

    /// Pastes `text` into the empty prompt, through the tmux buffer named `buffer`, and presses Enter.
    pub fn submit(
        &self,
        text: &str,
        buffer: &str,
        deadline: Instant,
        observer: &dyn Observer,
    ) -> Result<()> {
        self.wait_for_empty_prompt(deadline, observer)?;

        self.tmux("load-buffer", &["-b", buffer, "-"], text)?;
        self.tmux("paste-buffer", &["-p", "-d", "-b", buffer], "")?;
        if self.wait_for_change(Screen::Empty)? != Screen::Draft {
            return Err(
                self.refusal("the message was pasted but not submitted, since the screen changed")
            );
        }

        self.tmux("send-keys", &["Enter"], "")?;
        if self.wait_for_change(Screen::Draft)? == Screen::Draft {
            return Err(self.refusal("the message was not taken, and is still"));
        }
        Ok(())
    }

    /// Waits for a running turn to end. During one, a dialog could appear just in time to receive the Enter.
    fn wait_for_empty_prompt(&self, deadline: Instant, observer: &dyn Observer) -> Result<()> {
        let reason = loop {
            match self.current_screen()? {
                Screen::Empty => return Ok(()),
                Screen::Working if Instant::now() < deadline && observer.keep_going() => {
                    thread::sleep(SETTLE);
                }
                Screen::Working => break "nothing was sent: the session is still working",
                Screen::Draft => break "nothing was sent: someone has begun to type",
                Screen::Other => {
                    break "nothing was sent: a question or another screen waits for a person";
                }
            }
        };
        Err(self.refusal(reason))
    }

    /// Returns the first screen that differs from `old`, or `old` if none comes in time.
    fn wait_for_change(&self, old: Screen) -> Result<Screen> {
        for _ in 0..MAX_LOOKS {
            thread::sleep(SETTLE);
            let screen = self.current_screen()?;
            if screen != old {
                return Ok(screen);
            }
        }
        Ok(old)
    }

    fn refusal(&self, reason: &str) -> Error {
        Error::Refused(format!("{reason} in the tmux pane {}", self.pane.id))
    }
}

/// The first screen that `look` gives several times in a row. One that never comes to rest is not known to be safe.
fn steady_screen(mut look: impl FnMut() -> Result<Screen>, pause: Duration) -> Result<Screen> {
    let mut screen = look()?;
    let mut agreeing = 1;
    for _ in 0..MAX_UNSTEADY_LOOKS {
        thread::sleep(pause);
        let next = look()?;
        if next != screen {
            screen = next;
            agreeing = 0;
        }
        agreeing += 1;
        if agreeing == AGREEING_LOOKS {
            return Ok(screen);
        }
    }
    Ok(Screen::Other)
}

#[cfg(test)]
mod tests {
    use super::{Screen::*, *};

    fn steady(looks: &[Screen]) -> Screen {
        let mut looks = looks.iter().copied().cycle();
        steady_screen(|| Ok(looks.next().unwrap()), Duration::ZERO).unwrap()
    }

    #[test]
    fn a_screen_that_is_caught_while_it_is_drawn_is_not_believed() {
        assert_eq!(steady(&[Other, Working, Working, Working]), Working);
        assert_eq!(steady(&[Empty, Empty, Other, Other, Other]), Other);
    }

    #[test]
    fn a_screen_that_never_rests_is_not_typed_into() {
        assert_eq!(steady(&[Empty, Working]), Other);
    }
}
