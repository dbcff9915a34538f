//! Links between files, which reviews claim in their findings and later reviews bear out or take back.

use std::{collections::BTreeSet, fmt, path::Path};

use codex_peek_contract::{
    Change, Finding, FindingId, Hint, RepoPath, Review, secrets::mask, text::one_line,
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
const MAX_LINKS: usize = 4;
/// What a pinned link adds to a file's score. It is enough to put the file first.
const PINNED_SCORE: f32 = 100.0;
/// What a verified link adds to a file's score.
const VERIFIED_SCORE: f32 = 2.0;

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
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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

/// One finding's claim that two files are linked.
struct Claim<'a> {
    /// The finding's number.
    finding: u32,
    /// The time of the review that made the finding, which identifies that review.
    review_time: i64,
    /// The finding's present state, such as `fixed` or `withdrawn`.
    state: &'a str,
}

impl<'a> Claim<'a> {
    fn from_row(row: &'a JournalRow) -> Option<Self> {
        let (finding, review_time, state) = row.claim.as_ref()?;
        Some(Self {
            finding: *finding,
            review_time: *review_time,
            state,
        })
    }
}

/// How far to trust a link. `mark` comes with the number of the last finding before it. `claims` are oldest first.
fn trust(mark: Option<(Mark, u32)>, claims: &[Claim<'_>]) -> Trust {
    let last_withdrawn = claims
        .iter()
        .rfind(|claim| claim.state == "withdrawn")
        .map(|claim| claim.finding);
    let disputed_at = match mark {
        Some((Mark::Ban, _)) => return Trust::Banned,
        Some((Mark::Pin, _)) => return Trust::Pinned,
        Some((Mark::Confirm, _)) => return Trust::Verified,
        Some((Mark::Dispute, last_finding)) => last_withdrawn.max(Some(last_finding)),
        None => last_withdrawn,
    };

    // Only the claims made after the last dispute count.
    let mut reviews = BTreeSet::new();
    let mut was_fixed = false;
    for claim in claims {
        if disputed_at.is_none_or(|finding| claim.finding > finding) {
            reviews.insert(claim.review_time);
            was_fixed |= claim.state == "fixed";
        }
    }

    if reviews.len() > 1 || was_fixed {
        Trust::Verified
    } else if disputed_at.is_some() {
        Trust::Disputed
    } else {
        Trust::Inferred
    }
}

/// The files that `text` names, by their path from the top or from `folder`.
pub(super) fn named_files(
    text: &str,
    folder: &str,
    snapshot: &Snapshot,
) -> impl Iterator<Item = RepoPath> {
    text.split(|c: char| c.is_whitespace() || "`'\"()[]<>,;:*".contains(c))
        .filter_map(as_file_name)
        .filter_map(move |name| {
            let candidates = [name.to_owned(), format!("{folder}/{name}")];
            candidates
                .into_iter()
                .map(RepoPath::from)
                .find(|path| snapshot.get(path).is_some())
        })
}

/// `word` without its punctuation, if it looks like a file's name. A capital is enough, for names such as `Makefile`.
fn as_file_name(word: &str) -> Option<&str> {
    let name = word
        .trim_end_matches(['.', '!', '?'])
        .trim_start_matches("./");
    let looks_like_file = name.contains(['.', '/']) || name.starts_with(char::is_uppercase);
    looks_like_file.then_some(name)
}

/// The file that `finding` is in, and the files that it links to that one. They are the files that its text names.
/// If it names none and its own file is not part of `change`, they are the changed files.
fn linked_files(
    finding: &Finding,
    change: &Change,
    snapshot: &Snapshot,
) -> Option<(RepoPath, BTreeSet<RepoPath>)> {
    let remark = &finding.remark;
    if remark.unconfirmed {
        return None;
    }
    let file = remark.file.as_deref()?;
    let own = RepoPath::from(file);

    let text = format!("{} {} {}", remark.title, remark.scenario, remark.fix);
    let folder = super::rank::folder(file);
    let named = named_files(&text, folder, snapshot);
    let mut others: BTreeSet<_> = named.filter(|path| *path != own).collect();
    if others.is_empty() && change.get(&own).is_none() {
        others.extend(change.paths().take(MAX_LINKS + 1).cloned());
    }
    (others.len() <= MAX_LINKS).then_some((own, others))
}

/// Records the links that the findings of `review` claim. Findings that are also in `earlier` are skipped, because
/// they were made about another change.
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
            for other in others {
                claims.push((finding, [own.to_string(), other.to_string()]));
            }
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
    let claims: Vec<_> = rows.iter().filter_map(Claim::from_row).collect();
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
            .map(|claim| FindingId(claim.finding))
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
            Error::Invalid(format!("there is no entry `{id}`")).with_hint(Hint::ListJournal)
        })
    }

    /// Records a person's mark on the link between two files, which need not be in the journal yet.
    pub fn mark_link(
        &self,
        files: [&Path; 2],
        mark: Mark,
        note: Option<&str>,
    ) -> Result<JournalEntry> {
        self.gate.environment().require_writable(None)?;
        self.checkout.refuse_home()?;
        let mut files = [
            self.relative(files[0])?.to_string(),
            self.relative(files[1])?.to_string(),
        ];
        files.sort();

        // A link that is already in the journal can still be marked after its files are gone.
        let is_new = self.journal()?.iter().all(|entry| entry.files != files);
        let exists = |file: &String| self.checkout.root().join(file).is_file();
        if files[0] == files[1] || (is_new && !files.iter().all(exists)) {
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

    /// Raises the score of each file that a trusted link ties to a seed, and removes the files that are banned.
    pub(super) fn with_journal(
        &self,
        mut related: Related,
        journal: &[JournalEntry],
        snapshot: &Snapshot,
    ) -> Related {
        let seeds: BTreeSet<_> = related.seeds.iter().collect();
        let files = Files::new(&self.checkout, snapshot);
        let may_name = |path: &RepoPath| snapshot.get(path).is_some() && may_read(&files, path);

        let mut banned = Vec::new();
        for entry in journal {
            let [one, other] = &entry.files;
            let (seed, path) = match (seeds.contains(one), seeds.contains(other)) {
                (true, false) => (one, other),
                (false, true) => (other, one),
                _ => continue,
            };
            if !may_name(&path.as_str().into()) {
                continue;
            }

            if entry.trust == Trust::Banned {
                banned.push(path);
            } else if entry.trust.is_trusted() {
                let file = find_or_add(&mut related.files, path);
                file.score += if entry.trust == Trust::Pinned {
                    PINNED_SCORE
                } else {
                    VERIFIED_SCORE
                };
                let reason = Reason::Journal {
                    with: seed.clone(),
                    claim: entry.claim.clone(),
                };
                file.reasons.insert(0, reason);
            }
        }

        // A ban is about one pair, so a trusted link from another file outweighs it.
        related.files.retain(|file| {
            let has_trusted_link = matches!(file.reasons.first(), Some(Reason::Journal { .. }));
            has_trusted_link || !banned.contains(&&file.path)
        });
        related
            .files
            .sort_by(|one, other| other.score.total_cmp(&one.score));
        related
    }
}

fn find_or_add<'a>(files: &'a mut Vec<RelatedFile>, path: &str) -> &'a mut RelatedFile {
    let index = match files.iter().position(|file| file.path == path) {
        Some(index) => index,
        None => {
            files.push(RelatedFile {
                path: path.to_owned(),
                score: 0.0,
                reasons: Vec::new(),
            });
            files.len() - 1
        }
    };
    &mut files[index]
}
