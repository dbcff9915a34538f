//! Removing the responses that one log has copied from another.

use std::collections::{HashMap, hash_map::Entry};

use jiff::Timestamp;

use super::{
    Doubt, SessionUsage,
    counter::{CountedResponse, NO_TURN},
};
use crate::Tokens;

/// A copy is still recognised if up to this many responses in a row are missing from either log.
const GAP_LIMIT: usize = 16;

/// Leaves each response in only one session. `sessions` must be sorted oldest first.
pub(super) fn remove(sessions: &mut [SessionUsage]) {
    remove_replayed_prefixes(sessions);
    remove_repeated_ids(sessions);
}

/// What a fork has taken over from its ancestors.
struct Replay {
    /// The fork's index among the sessions.
    fork: usize,
    /// How many of its first responses are copies.
    length: usize,
    /// The id of its parent, if that has no log.
    missing_parent: Option<String>,
}

/// Removes the responses that forks have replayed from their ancestors.
///
/// A legacy Codex fork starts with its parent's running totals under new timestamps. They have no
/// response ids, so they can only be recognised by comparing the two logs.
fn remove_replayed_prefixes(sessions: &mut [SessionUsage]) {
    for replay in find_replays(sessions) {
        let log_count = &mut sessions[replay.fork].log_count;
        log_count.responses.drain(..replay.length);
        if let Some(parent) = replay.missing_parent {
            log_count.doubts.push(Doubt::MissingParent(parent));
        }
    }
}

fn find_replays(sessions: &[SessionUsage]) -> Vec<Replay> {
    let by_id: HashMap<&str, &SessionUsage> = sessions
        .iter()
        .map(|session| (session.header.id.as_str(), session))
        .collect();
    // The forks whose parent has no log, by their most distant ancestor.
    let mut orphans = HashMap::<&str, Vec<&SessionUsage>>::new();
    let mut replays = Vec::new();

    for (index, fork) in sessions.iter().enumerate() {
        let ancestors = &fork.log_count.ancestors;
        let Some(parent) = ancestors.first() else {
            continue;
        };
        let is_orphan = !by_id.contains_key(parent.as_str());

        let mut length = 0;
        if fork.log_count.copies_history {
            if let Some(ancestor) = ancestors.iter().find_map(|id| by_id.get(id.as_str())) {
                length = shared_prefix(fork, ancestor, fork.header.started);
            }
            if is_orphan {
                // The copy in the oldest fork stands in for the parent.
                let root = ancestors.last().unwrap_or(parent);
                let siblings = orphans.entry(root).or_default();
                for sibling in siblings.iter() {
                    length = length.max(shared_prefix(fork, sibling, None));
                }
                siblings.push(fork);
            }
        }

        replays.push(Replay {
            fork: index,
            length,
            missing_parent: is_orphan.then(|| parent.clone()),
        });
    }
    replays
}

/// Returns how many of the first responses of `fork` are copies of those in `other`.
///
/// The prefix runs to the last response that both have, so a line that either has lost does not end
/// it. Pass `forked_at` only if `other` is an ancestor: a sibling's copies have new timestamps.
fn shared_prefix(fork: &SessionUsage, other: &SessionUsage, forked_at: Option<Timestamp>) -> usize {
    let mut originals = other.log_count.responses.as_slice();
    let mut length = 0;
    for (index, copy) in fork.log_count.responses.iter().enumerate() {
        // The copied history may begin anywhere in the other log.
        let reach = if index == 0 {
            originals.len()
        } else {
            GAP_LIMIT
        };
        let found = originals
            .iter()
            .take(reach)
            .position(|original| is_copy(copy, original, forked_at));

        if let Some(found) = found {
            originals = &originals[found + 1..];
            length = index + 1;
        } else if index - length >= GAP_LIMIT {
            break;
        }
    }
    length
}

fn is_copy(
    copy: &CountedResponse,
    original: &CountedResponse,
    forked_at: Option<Timestamp>,
) -> bool {
    // One of the two logs may be in a format without response ids.
    let looks_the_same = if copy.has_id == original.has_id {
        copy.key == original.key
    } else {
        copy.tokens == original.tokens
    };
    if !looks_the_same {
        return false;
    }

    // Equal numbers can also come from work that both sessions did after the fork.
    // The turn rules that out if both logs name it, and otherwise the time does.
    if copy.turn != NO_TURN && original.turn != NO_TURN {
        return copy.turn == original.turn;
    }
    match (original.time(), forked_at) {
        (Some(time), Some(forked_at)) => time <= forked_at,
        _ => true,
    }
}

/// Where a response is. There is one of these for every response, so the indices are small.
#[derive(Clone, Copy)]
struct Location {
    session: u32,
    response: u32,
}

/// Leaves each response id in the first log that has it, with the highest count of any copy.
fn remove_repeated_ids(sessions: &mut [SessionUsage]) {
    let mut first_seen = HashMap::<u64, Location>::new();
    for session in 0..sessions.len() {
        for index in 0..sessions[session].log_count.responses.len() {
            let response = sessions[session].log_count.responses[index];
            if !response.has_id {
                continue;
            }

            let here = Location {
                session: session as u32,
                response: index as u32,
            };
            match first_seen.entry(response.key) {
                Entry::Vacant(entry) => {
                    entry.insert(here);
                }
                Entry::Occupied(entry) => {
                    let original = tokens_at(sessions, *entry.get());
                    if response.tokens.total() >= original.total() {
                        *original = response.tokens;
                    }
                    // Removing the copy now would shift the locations, so only empty it.
                    *tokens_at(sessions, here) = Tokens::default();
                }
            }
        }
    }

    for session in sessions {
        let responses = &mut session.log_count.responses;
        responses.retain(|response| response.tokens.total() > 0);
    }
}

fn tokens_at(sessions: &mut [SessionUsage], location: Location) -> &mut Tokens {
    let responses = &mut sessions[location.session as usize].log_count.responses;
    &mut responses[location.response as usize].tokens
}
