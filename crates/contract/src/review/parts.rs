//! Dividing a large change among several requests, and making one report of their answers.

use bstr::ByteSlice;

use super::diff::FileDiff;
use crate::{
    Contract, Diff, EarlierStatus, Report, ReviewAnswer, ReviewerRun, RuleReport, RuleStatus,
    Verdict,
};

/// Divides `files`, which are in reading order, into parts of at most [`Diff::BUDGET`] bytes of hunks. There is always
/// at least one.
pub(super) fn divide(files: Vec<FileDiff>) -> Vec<Vec<FileDiff>> {
    let pieces: Vec<_> = files.into_iter().flat_map(cut_to_size).collect();
    let mut parts = Vec::new();
    let mut part = Vec::new();
    let mut size = 0;

    for neighbours in pieces.chunk_by(|one, other| folder(one) == folder(other)) {
        // A folder's files stay together, unless that would leave a part less than half full.
        let folder_size: usize = neighbours.iter().map(|file| file.hunks.len()).sum();
        let mut starts_part = size + folder_size > Diff::BUDGET && size >= Diff::BUDGET / 2;
        for file in neighbours {
            starts_part |= size + file.hunks.len() > Diff::BUDGET;
            if starts_part && !part.is_empty() {
                parts.push(std::mem::take(&mut part));
                size = 0;
            }
            starts_part = false;
            size += file.hunks.len();
            part.push(file.clone());
        }
    }
    parts.push(part);
    parts
}

fn folder(file: &FileDiff) -> &[u8] {
    let path = file.path.as_bytes();
    path.rsplit_once_str("/").map_or(b"", |(folder, _)| folder)
}

/// Cuts a file that no part could hold into pieces. Each begins with the line numbers at which it goes on.
fn cut_to_size(file: FileDiff) -> Vec<FileDiff> {
    /// The bytes that are kept free for those numbers.
    const HEADER_ROOM: usize = 100;

    if file.hunks.len() <= Diff::BUDGET {
        return vec![file];
    }

    let mut pieces = Vec::new();
    let mut piece = String::new();
    let mut position = Position::default();
    for line in file.hunks.split_inclusive('\n') {
        let mut rest = line;
        while piece.len() + rest.len() > Diff::BUDGET {
            // Only a line that is too long for any piece is itself cut.
            if rest.len() > Diff::BUDGET - HEADER_ROOM {
                let room = Diff::BUDGET.saturating_sub(piece.len() + 1);
                let (start, end) = rest.split_at(rest.floor_char_boundary(room));
                piece += start;
                piece.push('\n');
                rest = end;
            }
            pieces.push(piece);
            piece = format!("@@ -{} +{} @@\n", position.old, position.new);
        }
        piece += rest;
        position.pass(line);
    }
    pieces.push(piece);

    let total = pieces.len();
    let numbered = pieces.into_iter().zip(1..);
    numbered
        .map(|(hunks, number)| FileDiff {
            path: file.path.clone(),
            note: format!("{}, piece {number} of {total}", file.note),
            hunks,
        })
        .collect()
}

/// The numbers that the next line of a diff has in the old file and in the new one.
#[derive(Default)]
struct Position {
    old: usize,
    new: usize,
}

impl Position {
    fn pass(&mut self, line: &str) {
        match line.as_bytes().first() {
            Some(b'@') => {
                let mut starts = line.split(' ').skip(1).map(start_of_range);
                self.old = starts.next().unwrap_or_default();
                self.new = starts.next().unwrap_or_default();
            }
            Some(b'-') => self.old += 1,
            Some(b'+') => self.new += 1,
            Some(b' ') => {
                self.old += 1;
                self.new += 1;
            }
            _ => {}
        }
    }
}

/// 12 for `+12,7`.
fn start_of_range(range: &str) -> usize {
    let start = range.split(',').next().unwrap_or_default();
    start
        .trim_start_matches(['-', '+'])
        .parse()
        .unwrap_or_default()
}

impl Report {
    /// One report for the reports on all [parts](crate::Request::in_parts) of a change. It passes only if each does.
    ///
    /// # Panics
    ///
    /// If `parts` is empty.
    pub fn of_parts(mut parts: Vec<Self>, contract: &Contract) -> Self {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let run = combined_run(&parts);
        let answers: Vec<_> = parts.iter().flat_map(|part| &part.answer).collect();
        let fails = answers.iter().any(|answer| shows_a_fault(answer, contract));

        // A part without an answer keeps the work from passing, but the faults in the others are still worth having.
        let failure = parts.iter().find_map(|part| part.answer.as_ref().err());
        let answer = match failure {
            Some(failure) if !fails => Err(failure.clone()),
            _ => Ok(combined_answer(&answers, contract)),
        };
        let has_judged = |answer: &&ReviewAnswer| match answer.verdict {
            Verdict::Pass => true,
            Verdict::Fail => shows_a_fault(answer, contract),
            Verdict::Inconclusive => false,
        };
        let are_all_judged = failure.is_none() && answers.iter().all(has_judged);
        Self {
            run,
            answer,
            partial: parts.iter().any(|part| part.partial) || (fails && !are_all_judged),
        }
    }
}

fn shows_a_fault(answer: &ReviewAnswer, contract: &Contract) -> bool {
    let block_on = contract.gate.block_on;
    answer
        .findings
        .iter()
        .any(|remark| remark.severity <= block_on)
        || answer
            .rules
            .iter()
            .any(|rule| rule.status == RuleStatus::Broken)
        || answer
            .earlier
            .iter()
            .any(|earlier| earlier.status == EarlierStatus::Open)
}

/// The first part's thread stands for them all. Each has had the directive and the task, so a later round can go on
/// in any of them.
fn combined_run(parts: &[Report]) -> ReviewerRun {
    let mut run = parts[0].run.clone();
    run.parts = parts.len();
    for other in parts[1..].iter().map(|part| &part.run) {
        run.usage += other.usage;
        run.microdollars = run
            .microdollars
            .zip(other.microdollars)
            .map(|(sum, more)| sum.saturating_add(more));
        run.milliseconds = run.milliseconds.max(other.milliseconds);
        run.looked_at.extend(other.looked_at.iter().cloned());
        run.other_threads.extend(other.thread.clone());
    }
    run
}

fn combined_answer(answers: &[&ReviewAnswer], contract: &Contract) -> ReviewAnswer {
    let says = |verdict| answers.iter().any(|answer| answer.verdict == verdict);
    let verdict = if says(Verdict::Fail) {
        Verdict::Fail
    } else if says(Verdict::Inconclusive) {
        Verdict::Inconclusive
    } else {
        Verdict::Pass
    };

    let mut combined = ReviewAnswer {
        findings: Vec::new(),
        earlier: Vec::new(),
        rules: combined_rules(answers, contract),
        summary: String::new(),
        verdict,
    };
    let mut summaries = Vec::new();
    for answer in answers {
        combined.findings.extend(answer.findings.iter().cloned());
        combined.earlier.extend(answer.earlier.iter().cloned());
        if answer.verdict == verdict && !summaries.contains(&answer.summary) {
            summaries.push(answer.summary.clone());
        }
    }
    // The last word on a finding counts, so a part that keeps it open must have it.
    combined
        .earlier
        .sort_by_key(|earlier| earlier.status == EarlierStatus::Open);
    combined.summary = summaries.join("\n");
    combined
}

/// The worst report on each rule. With a checklist, a rule counts as kept only if every part has reported on it.
fn combined_rules(answers: &[&ReviewAnswer], contract: &Contract) -> Vec<RuleReport> {
    let mut reports: Vec<_> = answers
        .iter()
        .flat_map(|answer| answer.rules.clone())
        .collect();
    reports.sort_by_key(|report| {
        let rank = match report.status {
            RuleStatus::Broken => 0,
            RuleStatus::Met => 1,
            RuleStatus::NotApplicable => 2,
        };
        (report.n, rank)
    });
    reports.dedup_by_key(|report| report.n);

    if contract.reviewer.checklist {
        let is_in_all = |number| {
            let has_it = |answer: &&ReviewAnswer| answer.rules.iter().any(|rule| rule.n == number);
            answers.iter().all(has_it)
        };
        reports.retain(|report| report.status == RuleStatus::Broken || is_in_all(report.n));
    }
    reports
}
