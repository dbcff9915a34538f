//! Removing the responses that one log has copied from another.

use std::collections::{HashMap, hash_map::Entry};

use super::{Doubt, SessionUsage, counter::Counted};

/// How many responses in a row may be missing from a log, and its copy still be recognised.
const GAP_LIMIT: usize = 16;

/// `sessions` must be in order of age.
pub(super) fn remove(sessions: &mut [SessionUsage]) {
    remove_replayed_prefixes(sessions);
    remove_repeated_ids(sessions);
}

/// A legacy Codex fork starts with its parent's running totals under new timestamps, and with no response ids.
fn remove_replayed_prefixes(sessions: &mut [SessionUsage]) {
    let by_id: HashMap<&str, usize> = sessions
        .iter()
        .enumerate()
        .map(|(at, session)| (session.header.id.as_str(), at))
        .collect();
    let mut orphans = HashMap::<&str, Vec<usize>>::new();
    let mut replayed = Vec::new();
    for (at, fork) in sessions.iter().enumerate() {
        let Some(parent) = fork.tally.ancestors.first() else {
            continue;
        };
        let nearest = fork
            .tally
            .ancestors
            .iter()
            .find_map(|id| by_id.get(id.as_str()));
        let mut length = nearest.map_or(0, |&ancestor| {
            shared_prefix(fork, &sessions[ancestor], true)
        });
        let is_orphan = !by_id.contains_key(parent.as_str());
        if is_orphan && fork.tally.copies_history {
            // The copy in the oldest fork stands in for the parent.
            let siblings = orphans
                .entry(fork.tally.ancestors.last().unwrap_or(parent))
                .or_default();
            length = siblings
                .iter()
                .map(|&sibling| shared_prefix(fork, &sessions[sibling], false))
                .fold(length, usize::max);
            siblings.push(at);
        }
        replayed.push((
            at,
            if fork.tally.copies_history { length } else { 0 },
            is_orphan.then(|| parent.clone()),
        ));
    }
    for (at, length, missing_parent) in replayed {
        sessions[at].tally.responses.drain(..length);
        sessions[at]
            .tally
            .doubts
            .extend(missing_parent.map(Doubt::MissingParent));
    }
}

/// Up to the last running total that both have, so that a line lost from either does not end the match.
fn shared_prefix(fork: &SessionUsage, other: &SessionUsage, is_ancestor: bool) -> usize {
    // Equal numbers can also come from work that both did after the fork.
    let is_copy = |copy: &Counted, original: &Counted| {
        let came_later = || {
            is_ancestor
                && original
                    .time()
                    .zip(fork.header.started)
                    .is_some_and(|(time, forked)| time > forked)
        };
        // One of the two logs may be in a format without response ids.
        let is_same = if copy.has_id == original.has_id {
            copy.key == original.key
        } else {
            copy.tokens == original.tokens
        };
        is_same
            && if copy.turn != 0 && original.turn != 0 {
                copy.turn == original.turn
            } else {
                !came_later()
            }
    };
    let (mut originals, mut length) = (&other.tally.responses[..], 0);
    for (at, copy) in fork.tally.responses.iter().enumerate() {
        let reach = if at == 0 { originals.len() } else { GAP_LIMIT };
        match originals
            .iter()
            .take(reach)
            .position(|original| is_copy(copy, original))
        {
            Some(found) => (originals, length) = (&originals[found + 1..], at + 1),
            None if at - length < GAP_LIMIT => {}
            None => break,
        }
    }
    length
}

/// The first log keeps a response, with the highest count that any copy has.
fn remove_repeated_ids(sessions: &mut [SessionUsage]) {
    let mut first = HashMap::<u64, (u32, u32)>::new();
    for at in 0..sessions.len() {
        for index in 0..sessions[at].tally.responses.len() {
            let response = sessions[at].tally.responses[index];
            match response.has_id.then(|| first.entry(response.key)) {
                Some(Entry::Vacant(vacant)) => drop(vacant.insert((at as u32, index as u32))),
                Some(Entry::Occupied(occupied)) => {
                    let (session, original) = *occupied.get();
                    let original =
                        &mut sessions[session as usize].tally.responses[original as usize].tokens;
                    *original =
                        std::cmp::max_by_key(*original, response.tokens, |tokens| tokens.total());
                    sessions[at].tally.responses[index].tokens = Default::default();
                }
                None => {}
            }
        }
    }
    sessions.iter_mut().for_each(|session| {
        session
            .tally
            .responses
            .retain(|response| response.tokens.total() > 0)
    });
}
