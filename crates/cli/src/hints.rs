//! The commands for the steps that the libraries suggest.

use codex_peek_contract::{Hint, Hints};

pub const HINTS: Hints = Hints::new(sentence);

fn sentence(hint: &Hint) -> Option<String> {
    let sentence = match hint {
        Hint::ReviewNow => "Run `codex-peek review`.",
        Hint::ReviewAgain => "To try again, run `codex-peek review`.",
        Hint::SetUp => "Run `codex-peek setup`.",
        Hint::Repair => "Run `codex-peek doctor --fix`.",
        Hint::EditContract => "Run `codex-peek config edit`.",
        Hint::ImportContract(file) => {
            &format!("Read it, then run `codex-peek config import {file}`.")
        }
        Hint::TurnOn => "Run `codex-peek on`.",
        Hint::TurnOff => "`codex-peek off` turns the gate off.",
        Hint::TurnOnOrOff => "Run `codex-peek on`, or `codex-peek off` to hear no more of it.",
        Hint::NewContract => "`codex-peek on` makes a new one.",
        Hint::BlockOnP1 => "To go back, run `codex-peek config set gate.block_on P1`.",
        Hint::BillToLogin => "Run `codex-peek config set reviewer.billing login`.",
        Hint::Diagnose => "Check it with `codex-peek doctor`.",
        Hint::ListFindings => "Run `codex-peek findings` for every finding in full.",
        Hint::ListEndedFindings => "`codex-peek findings --all` lists anything that it found.",
        Hint::FixOrWaive => {
            "See `codex-peek findings`, then ask for a fix or run `codex-peek waive`."
        }
        Hint::ListUnverified => "`codex-peek status` lists it.",
        Hint::ListProofs => "`codex-peek proof list` shows them.",
        Hint::ExportToFile => "Export it with `--output`, since some shells redirect as UTF-16.",
        Hint::ListSessions => "`codex-peek find` lists them.",
        Hint::LinkSession => {
            "Pick one with `codex-peek find` and `codex-peek link ID`, or start one with `--allow-new` (over MCP, `allow_new`)."
        }
        Hint::StartSession => "Start one with `codex-peek ask --allow-new`.",
        Hint::ListLiveSessions => "`codex-peek live list` shows them.",
        Hint::SendToLiveSession => "Talk to it with `codex-peek live send`.",
        Hint::FollowSession(id) => &format!("`codex-peek show {id} --follow` reads on."),
        Hint::ListJobs => "See `codex-peek job list`.",
        Hint::WaitOrCancel(id) => &format!("Run `codex-peek job wait {id}`, or `job cancel {id}`."),
        Hint::NameRemoteFolder => "Name one with `--host NAME:FOLDER`.",
        Hint::ListRuns => "`codex-peek run list` shows them.",
        Hint::CleanRuns => "`codex-peek run clean` removes worktrees.",
        Hint::ForceApply => "`--force` applies its patch anyway.",
        Hint::ReviewRun(id) => &format!(
            "`codex-peek review` sees this patch after `codex-peek run apply --force {id}`."
        ),
        Hint::PanelMembers => {
            "Name them as in `--with codex,claude` or `--with claude:opus,claude:sonnet`."
        }
        Hint::PanelOptions => "Give them with `--option`.",
        Hint::PanelBase => "Give it one, or run `codex-peek panel --base REV`.",
        Hint::EnableScout => "Run `codex-peek config set scout.enabled true`.",
        Hint::MakeMap => {
            "Run `codex-peek scout map \"the task, with the files that it starts from\"`."
        }
        Hint::ListJournal => "`codex-peek scout journal` lists them.",
        Hint::ConfirmEntry(id) => &format!("Run `codex-peek scout confirm {id}` first."),
        _ => return None,
    };
    Some(sentence.to_owned())
}
