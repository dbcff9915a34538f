//! Works out from HEAD's reflog what each git command did, and whether it only brought in other commits.

use codex_peek_contract::{Content, Edit};
use gix::ObjectId;

use super::{Trees, reflog::Move, versions::Versions};
use crate::sys::Result;

/// What one git command, or a whole rebase, did to HEAD.
pub(super) struct Step {
    pub old: ObjectId,
    /// None for a merge that is not committed yet.
    pub new: Option<ObjectId>,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// It only puts another commit's content in place.
    Switch,
    /// It joins `theirs` to the old HEAD. Whatever differs from a plain merge of the two was somebody's decision.
    Join {
        ancestor: ObjectId,
        theirs: ObjectId,
        is_automatic: bool,
    },
    /// It takes commits off the branch.
    Reset,
    Commit,
}

impl Kind {
    pub fn join(trees: &Trees, ours: ObjectId, theirs: ObjectId, is_automatic: bool) -> Self {
        trees
            .merge_base(ours, theirs)
            .map_or(Self::Commit, |ancestor| Self::Join {
                ancestor,
                theirs,
                is_automatic,
            })
    }

    fn of(trees: &Trees, step: &Move) -> Self {
        let merge = |is_automatic| match trees.parents(step.new)[..] {
            [ours, theirs] if ours == step.old => Self::join(trees, ours, theirs, is_automatic),
            _ => Self::Commit,
        };
        match step.command() {
            _ if step.has_stage(&["continue"]) => Self::Commit,
            _ if step.is_merge() => merge(true),
            _ if step.is_by_jj() => Self::Switch,
            "checkout" | "rebase" | "merge" | "pull" => Self::Switch,
            "commit" => merge(false),
            "reset" | "branch" if trees.is_ancestor(step.old, step.new) => Self::Switch,
            "reset" | "branch" => Self::Reset,
            _ => Self::Commit,
        }
    }
}

pub(super) fn steps(trees: &Trees, mut moves: &[Move]) -> Vec<Step> {
    let mut steps = Vec::new();
    while let Some(first) = moves.split_off_first() {
        let end = moves
            .iter()
            .position(|step| step.has_stage(&["start", "finish", "abort"]));
        match end.filter(|end| first.has_stage(&["start"]) && moves[*end].has_stage(&["finish"])) {
            Some(end) => {
                let picks = &moves[..end];
                let last = &moves[end];
                let onto = first.new;
                // `git rebase main other` switches to `other` without recording that in the reflog.
                let tip = last.branch_before(trees).unwrap_or(first.old);
                let is_automatic = picks.iter().all(|step| step.has_stage(&["pick"]))
                    && trees.count_beyond(tip, onto) == Some(end);
                steps.push(Step {
                    old: first.old,
                    new: Some(tip),
                    kind: Kind::Switch,
                });
                steps.push(Step {
                    old: tip,
                    new: Some(last.new),
                    kind: Kind::join(trees, tip, onto, is_automatic),
                });
                moves = &moves[end + 1..];
            }
            None => steps.push(Step {
                old: first.old,
                new: Some(first.new),
                kind: Kind::of(trees, first),
            }),
        }
    }
    steps
}

/// Returns the content that `edit` starts from once the imports among `steps` are taken out. It stops at the first
/// step that is somebody's own work. `at` gives the path's content in a commit.
pub(super) fn past_imports(
    steps: &[Step],
    edit: Edit,
    at: impl Fn(ObjectId) -> Result<Content>,
    versions: Versions<'_>,
) -> Result<Content> {
    let mut base = edit.before;
    for step in steps {
        let old = at(step.old)?;
        let new = step.new.map_or(Ok(edit.after), &at)?;
        // Committing what was there at the baseline adds nothing.
        if old == new || new == base {
            continue;
        }
        let is_import = match step.kind {
            Kind::Switch => true,
            Kind::Join {
                ancestor,
                theirs,
                is_automatic,
            } => {
                let sides = [at(ancestor)?, old, at(theirs)?];
                // Git carries an edit along with a rename, which one path does not show.
                let may_be_renamed = sides.contains(&None) && sides != [None; 3];
                (is_automatic && may_be_renamed) || versions.is_merge(sides, new)
            }
            Kind::Reset | Kind::Commit => false,
        };
        if !is_import {
            break;
        } else if old == base {
            base = new;
        } else if versions.is_merge([old, base, new], edit.after) {
            // Uncommitted work was stashed for the step, and put back.
            return Ok(edit.after);
        }
    }
    Ok(base)
}
