//! Which of several open turns has to answer for a changed file.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use codex_peek_contract::{Ledger, RepoPath};

use super::{OpenTurn, work::Span};
use crate::sys::join;

/// Holds each turn for what it has `written` below `root`, and for the debt that it has brought back. A written path
/// that has no owner goes to the turn `otherwise`.
pub(super) fn engage_owners(
    ledger: &mut Ledger,
    root: &Path,
    spans: &[Span<'_>],
    written: &[RepoPath],
    otherwise: &OpenTurn,
) {
    let mut paths_by_turn = BTreeMap::<&str, BTreeSet<RepoPath>>::new();
    for path in written {
        let mut owners = owners(root, spans, path);
        if owners.is_empty() {
            owners.push(otherwise);
        }
        for owner in owners {
            paths_by_turn
                .entry(&owner.id)
                .or_default()
                .insert(path.clone());
        }
    }
    for path in ledger.debt().paths() {
        for owner in owners(root, spans, path) {
            paths_by_turn
                .entry(&owner.id)
                .or_default()
                .insert(path.clone());
        }
    }

    for (turn, paths) in paths_by_turn {
        ledger.engage(turn, paths);
    }
}

/// The turns that may have changed `path`.
fn owners<'a>(root: &Path, spans: &[Span<'a>], path: &RepoPath) -> Vec<&'a OpenTurn> {
    let mut spans: Vec<_> = spans
        .iter()
        .filter(|span| span.on_disk.get(path).is_some())
        .collect();
    if spans.len() > 1 {
        // An edit tool's call explains a change, unless it came before the other turn's baseline.
        let file = join(root, path.as_bytes());
        let named_at = |span: &Span<'_>| span.turn.edited.get(&file).copied();
        let last_named = spans.iter().filter_map(|span| named_at(span)).max();
        spans.retain(|span| named_at(span).is_some() || last_named < Some(span.start.marks.time));
    }
    if spans.iter().any(|span| !span.start.is_visit) {
        spans.retain(|span| !span.start.is_visit);
    }
    spans.iter().map(|span| span.turn).collect()
}
