//! The user hears what a remote holds, after a push that could not be reviewed first.

use gix::ObjectId;
use jiff::Timestamp;

use super::{events::EventHandler, push::names};
use crate::{
    attribution::Checkout,
    git::{self, GitDirs},
    sys::OrLog,
};

impl EventHandler<'_> {
    /// Tells the user what the remote branches hold that were pushed to `since` then. That all is well there is worth
    /// saying only if the review `came_later` than the push.
    pub fn report_remotes(&mut self, checkout: &Checkout, since: Timestamp, came_later: bool) {
        for (branch, commit) in pushed_since(checkout, since) {
            let owed = checkout
                .contract()
                .and_then(|contract| self.owed_in(checkout, &contract, [commit].into()));
            match owed {
                Ok(owed) if owed.is_empty() && !came_later => {}
                Ok(owed) if owed.is_empty() => {
                    let notice = format!("What was pushed to the remote branch {branch} has no work without a pass.");
                    self.reply.for_user.push(notice);
                }
                Ok(owed) => self.reply.warn(format!(
                    "The remote branch {branch} is NOT verified: the version of {} that was pushed there has not passed.",
                    names(&owed)
                )),
                Err(error) => self.reply.warn(format!("What was pushed to {branch} could not be looked at: {error}")),
            }
        }
    }
}

/// Each remote branch that a push has updated `since` then, with the commit that it was last given.
fn pushed_since(checkout: &Checkout, since: Timestamp) -> Vec<(String, ObjectId)> {
    let Some(dirs) = GitDirs::at(checkout.root()) else {
        return Vec::new();
    };
    let may_have_logs = ["logs/refs/remotes", "reftable"]
        .iter()
        .any(|name| dirs.common.join(name).is_dir());
    if !may_have_logs {
        return Vec::new();
    }
    let arguments = [
        "log",
        "--walk-reflogs",
        "--remotes",
        "--max-count=50",
        "--no-show-signature",
        "--date=unix",
        "--format=%H %gd %gs",
    ];
    let log = git::ask(&dirs.git, &arguments)
        .or_log("cannot read the remote branches' logs")
        .unwrap_or_default();

    // The newest entry comes first, as in `3fce… origin/main@{1799408298} update by push`.
    let mut pushed = Vec::<(String, ObjectId)>::new();
    for line in log.lines() {
        if let Some(entry) = line.strip_suffix("} update by push")
            && let Some((commit, selector)) = entry.split_once(' ')
            && let Some((branch, time)) = selector.rsplit_once("@{")
            && time
                .parse()
                .is_ok_and(|time: i64| time >= since.as_second())
            && pushed.iter().all(|(known, _)| known != branch)
            && !branch.ends_with("/HEAD")
            && let Ok(commit) = commit.parse()
        {
            pushed.push((branch.to_owned(), commit));
        }
    }
    pushed
}
