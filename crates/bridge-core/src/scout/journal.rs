//! Links between files, which reviews claim in their findings and later reviews bear out or take back.

use std::{collections::BTreeSet, fmt, path::Path};

use codex_peek_contract::{
    Change, Finding, FindingId, RepoPath, Review, secrets::mask, text::one_line,
};
use serde::{Deserialize, Serialize};

use super::{Reason, Related, RelatedFile, Scout, related::may_read};
use crate::{
    attribution::{Checkout, Files},
    snapshot::Snapshot,
    store::{Database, JournalRow},
    sys::{Error, Result},
};

/// A finding that names more files, or lies outside a larger change, says little about any one pair.
const MOST_LINKS: usize = 4;

/// What a person has said of a link. It beats what the reviews say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    /// It is real.
    Confirm,
    /// It is not, until a later review bears it out.
    Dispute,
    /// It is real, and comes first.
    Pin,
    /// The one file is never to be suggested for the other.
    Ban,
}

/// How far a link is trusted, the most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Trust {
    /// By a person.
    Pinned,
    /// A person confirmed it, its finding was fixed, or a second review made the same link.
    Verified,
    /// One finding made it.
    Inferred,
    /// A person disputed it, or its last finding was withdrawn.
    Disputed,
    /// By a person.
    Banned,
}

impl Trust {
    /// Whether the link goes into requests and packages.
    pub fn is_trusted(self) -> bool {
        self <= Self::Verified
    }
}

impl fmt::Display for Trust {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A link between two files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct JournalEntry {
    /// Such as `J1`.
    pub id: String,
    /// The two, in order.
    pub files: [String; 2],
    /// How far it is trusted.
    pub trust: Trust,
    /// A person's note, else the title of its newest finding.
    pub claim: String,
    /// The findings that made it.
    pub findings: Vec<FindingId>,
}

/// A finding's number, its review's time, and how it stands.
type Claim = (u32, i64, String);

/// `mark` has the number of the last finding before it.
fn trust(mark: Option<(Mark, u32)>, claims: &[Claim]) -> Trust {
    let disputed_at = claims
        .iter()
        .rfind(|(.., state)| state == "withdrawn")
        .map(|(number, ..)| *number);
    let disputed_at = match mark {
        Some((Mark::Ban, _)) => return Trust::Banned,
        Some((Mark::Pin, _)) => return Trust::Pinned,
        Some((Mark::Confirm, _)) => return Trust::Verified,
        Some((Mark::Dispute, at)) => disputed_at.max(Some(at)),
        None => disputed_at,
    };
    let since = || {
        claims
            .iter()
            .filter(|(number, ..)| Some(*number) > disputed_at)
    };
    let reviews: BTreeSet<_> = since().map(|(_, time, _)| time).collect();
    match disputed_at {
        _ if reviews.len() > 1 || since().any(|(.., state)| state == "fixed") => Trust::Verified,
        Some(_) => Trust::Disputed,
        None => Trust::Inferred,
    }
}

/// The files that `text` names, by their path from the top or from `folder`.
pub(super) fn named_files(
    text: &str,
    folder: &str,
    snapshot: &Snapshot,
) -> impl Iterator<Item = RepoPath> {
    let words = text.split(|c: char| c.is_whitespace() || "`'\"()[]<>,;:*".contains(c));
    let words = words.map(|word| {
        word.trim_end_matches(['.', '!', '?'])
            .trim_start_matches("./")
    });
    words
        .filter(|word| word.contains(['.', '/']) || word.starts_with(char::is_uppercase))
        .filter_map(move |word| {
            [word.to_owned(), format!("{folder}/{word}")]
                .into_iter()
                .map(RepoPath::from)
                .find(|path| snapshot.get(path).is_some())
        })
}

/// The files that `finding` ties to its own: those that its text names, else the change that it lies outside of.
fn linked_files(
    finding: &Finding,
    change: &Change,
    snapshot: &Snapshot,
) -> Option<(RepoPath, BTreeSet<RepoPath>)> {
    let remark = Some(&finding.remark).filter(|remark| !remark.unconfirmed)?;
    let own = RepoPath::from(remark.file.as_deref()?);
    let text = format!("{} {} {}", remark.title, remark.scenario, remark.fix);
    let folder = super::rank::folder(remark.file.as_deref()?);
    let named = named_files(&text, folder, snapshot);
    let mut others: BTreeSet<_> = named.filter(|path| *path != own).collect();
    if others.is_empty() && change.get(&own).is_none() {
        others.extend(change.paths().take(MOST_LINKS + 1).cloned());
    }
    (others.len() <= MOST_LINKS).then_some((own, others))
}

/// Notes the links that the new findings of `review` claim. The `earlier` ones were about another change.
pub(super) fn keep_links(
    checkout: &Checkout,
    review: &Review,
    earlier: &[Finding],
    snapshot: &Snapshot,
) -> Result<()> {
    let mut claims = Vec::new();
    for finding in &review.findings {
        let is_new = earlier.iter().all(|old| old.id != finding.id);
        if is_new && let Some((own, others)) = linked_files(finding, &review.change, snapshot) {
            claims.extend(
                others
                    .iter()
                    .map(|other| (finding, [own.to_string(), other.to_string()])),
            );
        }
    }
    if claims.is_empty() {
        return Ok(());
    }
    let database = Database::open(checkout.environment())?;
    for (finding, files) in claims {
        database.add_claim(checkout, files, finding, review.time)?;
    }
    Ok(())
}

/// The entry for the rows of one link, which come oldest claim first.
fn entry_of(rows: &[JournalRow]) -> Option<JournalEntry> {
    let newest = rows.last()?;
    let claims: Vec<Claim> = rows.iter().filter_map(|row| row.claim.clone()).collect();
    // A newer version may have marks that we do not know.
    let mark = newest
        .mark
        .clone()
        .and_then(|(name, after)| Some((serde_json::from_value(name.into()).ok()?, after)));
    let trust = trust(mark, &claims);

    // A person's note against a link no longer describes it once reviews have borne it out.
    let is_overruled = trust.is_trusted() && matches!(mark, Some((Mark::Dispute, _)));
    let note = if is_overruled {
        None
    } else {
        newest.note.as_ref()
    };
    Some(JournalEntry {
        id: format!("J{}", newest.id),
        files: newest.files.clone(),
        trust,
        claim: note.or(newest.title.as_ref()).cloned().unwrap_or_default(),
        findings: claims
            .iter()
            .map(|(number, ..)| FindingId(*number))
            .collect(),
    })
}

impl Scout {
    /// The project's links, the most trusted first.
    pub fn journal(&self) -> Result<Vec<JournalEntry>> {
        let rows = Database::read(self.gate.environment(), |database| {
            database.journal(&self.checkout)
        })?;
        let mut entries: Vec<_> = rows
            .chunk_by(|one, other| one.id == other.id)
            .filter_map(entry_of)
            .collect();
        entries.sort_by_key(|entry| entry.trust);
        Ok(entries)
    }

    /// The entry with this id.
    pub fn journal_entry(&self, id: &str) -> Result<JournalEntry> {
        let found = self
            .journal()?
            .into_iter()
            .find(|entry| entry.id.eq_ignore_ascii_case(id));
        found.ok_or_else(|| {
            Error::Invalid(format!(
                "there is no entry `{id}`; `codex-peek scout journal` lists them"
            ))
        })
    }

    /// Puts a person's word on the link between two files, which need not be in the journal yet.
    pub fn mark_link(
        &self,
        files: [&Path; 2],
        mark: Mark,
        note: Option<&str>,
    ) -> Result<JournalEntry> {
        self.gate.environment().require_writable(None)?;
        self.checkout.refuse_home()?;
        let (mut files, journal) = (
            [
                self.relative(files[0])?.to_string(),
                self.relative(files[1])?.to_string(),
            ],
            self.journal()?,
        );
        files.sort();
        let is_new = journal.iter().all(|entry| entry.files != files);
        if files[0] == files[1]
            || (is_new
                && !files
                    .iter()
                    .all(|file| self.checkout.root().join(file).is_file()))
        {
            return Err(Error::Invalid(
                "a link needs two different files of this project".into(),
            ));
        }
        let note = note.map(|note| one_line(&mask(note), 300));
        let name = serde_json::json!(mark);
        let database = Database::open(self.gate.environment())?;
        let id = database.mark_link(
            &self.checkout,
            files,
            name.as_str().unwrap_or_default(),
            note.as_deref(),
        )?;
        self.journal_entry(&format!("J{id}"))
    }

    /// Whether the link is trusted, and both files are still there.
    pub(super) fn still_holds(&self, entry: &JournalEntry) -> bool {
        entry.trust.is_trusted()
            && entry
                .files
                .iter()
                .all(|file| self.checkout.root().join(file).symlink_metadata().is_ok())
    }

    /// Lifts the files that trusted links lead to, and drops the banned.
    pub(super) fn with_journal(
        &self,
        mut related: Related,
        journal: &[JournalEntry],
        snapshot: &Snapshot,
    ) -> Related {
        let (seeds, mut banned): (BTreeSet<_>, _) = (related.seeds.iter().collect(), Vec::new());
        let files = Files::new(&self.checkout, snapshot);
        let may_name = |path: &RepoPath| snapshot.get(path).is_some() && may_read(&files, path);
        for JournalEntry {
            files: [one, other],
            trust,
            claim,
            ..
        } in journal.iter().cloned()
        {
            let (with, path) = if seeds.contains(&one) {
                (one, other)
            } else {
                (other, one)
            };
            if !seeds.contains(&with) || seeds.contains(&path) || !may_name(&path.as_str().into()) {
                continue;
            } else if trust == Trust::Banned {
                banned.push(path);
            } else if trust.is_trusted() {
                let at = related
                    .files
                    .iter()
                    .position(|file| file.path == path)
                    .unwrap_or_else(|| {
                        related.files.push(RelatedFile {
                            path,
                            score: 0.0,
                            reasons: Vec::new(),
                        });
                        related.files.len() - 1
                    });
                related.files[at].score += if trust == Trust::Pinned { 100.0 } else { 2.0 };
                related.files[at]
                    .reasons
                    .insert(0, Reason::Journal { with, claim });
            }
        }
        // A ban is about one pair, so a trusted link from another file outweighs it.
        related.files.retain(|file| {
            !banned.contains(&file.path) || matches!(file.reasons[..], [Reason::Journal { .. }, ..])
        });
        related
            .files
            .sort_by(|one, other| other.score.total_cmp(&one.score));
        related
    }
}
