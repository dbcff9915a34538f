//! One round with the reviewer: the diff, the call and the check of its citations.

use std::{
    path::{Component, PathBuf},
    time::Duration,
};

use codex_peek_contract::{
    Assignment, Background, Content, Edit, FileView, Remark, RepoPath, Report, Request, ReviewAnswer,
    secrets::is_secret_file,
};
use similar::TextDiff;

use super::{Reckoning, driver::Driver};
use crate::{
    Call, Project, Snapshot, Thread,
    error::Result,
    git::Repositories,
    snapshot::{Blob, TEXT_LIMIT, join},
};

impl Driver<'_> {
    pub(super) fn review(&mut self, assignment: &Assignment, snapshot: &Snapshot) -> Result<Report> {
        let files =
            Files { project: self.project, snapshot, repositories: Repositories::new(self.project.root(), snapshot) };
        let background = Background { prompts: &self.prompts, message: self.turn.message, notes: self.notes };
        let settings = &self.contract.reviewer;
        let link = self.project.review_link(settings.agent, &mut self.notices)?;
        let threads = match (&assignment.thread, &link) {
            (Some(thread), _) => vec![Thread::Resume(thread), Thread::New],
            (None, Some(link)) => vec![Thread::Resume(&link.thread), Thread::Fork(&link.thread), Thread::New],
            (None, None) => vec![Thread::New],
        };
        let mut obstacle = None;
        for thread in threads {
            if matches!(thread, Thread::Fork(_)) && obstacle != Some(crate::AgentError::ThreadBusy) {
                continue;
            }
            let assignment = if matches!(thread, Thread::Resume(_)) { assignment.clone() } else { assignment.afresh() };
            let mut unread = Vec::new();
            let request =
                Request::new(&self.contract, &assignment, background, |path, edit| files.view(path, edit, &mut unread));
            let (schema, folder) = (settings.schema.then_some(ReviewAnswer::SCHEMA), self.project.root());
            let call = Call {
                prompt: &request.text,
                folder,
                thread,
                schema,
                settings,
                deadline: self.deadline,
                observer: self.observer,
            };
            let exchange = self.project.bridge.call(&call)?;
            match (&exchange.answer, thread) {
                (Err(error), Thread::Resume(_)) if error.is_about_thread() => obstacle = Some(error.clone()),
                // Old versions have no fork.
                (Err(_), Thread::Fork(_)) if exchange.run.thread.is_none() => {}
                _ => {
                    let instead = if thread == Thread::New { "a fresh one" } else { "a fork of it" };
                    self.notices.extend(obstacle.map(|error| {
                        format!(
                            "The review was to go on in a session, but {} {error}, so it used {instead}.",
                            settings.agent
                        )
                    }));
                    self.notices.extend(
                        unread
                            .iter()
                            .take(3)
                            .map(|path| format!("{path} is over the limit of 1 GiB for a file, so it was not read.")),
                    );
                    let answer = exchange.answer.map_err(|error| error.into_failure(&exchange.run.agent));
                    let mut answer = answer.and_then(|text| ReviewAnswer::parse(&text));
                    answer
                        .iter_mut()
                        .flat_map(|answer| &mut answer.findings)
                        .for_each(|remark| files.check_citation(remark, &assignment));
                    return Ok(Report { run: exchange.run, answer, partial: request.partial });
                }
            }
        }
        unreachable!("a new thread is always tried last")
    }
}

struct Files<'a> {
    project: &'a Project,
    snapshot: &'a Snapshot,
    repositories: Repositories<'a>,
}

impl Files<'_> {
    fn blob(&self, path: &RepoPath, content: Content) -> Option<Blob> {
        Reckoning::blob(self.project, &self.repositories, path, content)
    }

    fn view(&self, path: &RepoPath, edit: &Edit, over_limit: &mut Vec<RepoPath>) -> FileView {
        if self.repositories.is_generated(path) {
            return FileView::Named("generated");
        }
        // Someone who ignores a file does not want it sent.
        if edit.after.is_none()
            && join(self.project.root(), path.as_bytes()).is_file()
            && self.snapshot.get(path).is_none()
        {
            return FileView::Named("still on disk, but git now ignores it: do not open it");
        }
        let (before, after) = match (self.blob(path, edit.before), self.blob(path, edit.after)) {
            (Some(Blob::Secret), _) | (_, Some(Blob::Secret)) => {
                return FileView::Named("git stores it encrypted: do not open it");
            }
            (_, Some(Blob::Binary)) => return FileView::Named("binary"),
            (Some(Blob::Text(before)), Some(Blob::Text(after))) => (before, after),
            (_, Some(Blob::Text(_))) if edit.after.is_none() => return FileView::Named("binary or very long"),
            (Some(Blob::Binary), Some(Blob::Text(after))) => (Vec::new(), after),
            (_, Some(Blob::Text(_))) => return FileView::LeftOut("what it held before is not known"),
            (_, Some(Blob::OverLimit)) => {
                over_limit.push(path.clone());
                return FileView::LeftOut("over 1 GiB");
            }
            (_, Some(Blob::LongText)) => return FileView::LeftOut("over 4 MiB"),
            _ => return FileView::LeftOut("unreadable"),
        };
        // Escapes keep a change visible that is only in bytes which are not UTF-8.
        let [before, after] = [before, after].map(|bytes| {
            String::from_utf8(bytes).unwrap_or_else(|error| {
                error
                    .as_bytes()
                    .utf8_chunks()
                    .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
                    .collect()
            })
        });
        let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(&before, &after);
        FileView::Hunks(diff.unified_diff().context_radius(5).to_string())
    }

    fn check_citation(&self, remark: &mut Remark, assignment: &Assignment) {
        let Some(cited) = remark.file.as_deref().map(PathBuf::from) else { return };
        let relative = cited.strip_prefix(self.project.root()).unwrap_or(&cited);
        let spellings = [Ok(relative), relative.strip_prefix("a"), relative.strip_prefix("b")].into_iter().flatten();
        let mut paths = spellings.filter_map(|path| {
            let parts = path.components().filter(|part| *part != Component::CurDir);
            let parts = parts.map(|part| if let Component::Normal(name) = part { name.to_str() } else { None });
            Some(RepoPath::from(parts.collect::<Option<Vec<_>>>()?.join("/")))
        });
        let on_disk = |path: &RepoPath| {
            Some(join(self.project.root(), path.as_bytes()))
                .filter(|file| file.symlink_metadata().is_ok_and(|file| file.is_file()))
        };
        let known = paths.find(|path| {
            assignment.change.get(path).is_some() || self.snapshot.get(path).is_some() || on_disk(path).is_some()
        });
        let Some(path) = known else { return remark.check_citation(&[""; 0]) };
        remark.file = Some(path.to_string());
        if is_secret_file(&path) {
            remark.quote = None;
            return;
        }
        let sides =
            assignment.change.get(&path).map_or([self.snapshot.get(&path), None], |edit| [edit.after, edit.before]);
        let stored = sides
            .into_iter()
            .filter_map(|side| if let Some(Blob::Text(text)) = self.blob(&path, side) { Some(text) } else { None });
        let ignored = on_disk(&path)
            .filter(|file| sides == [None; 2] && file.metadata().is_ok_and(|file| file.len() <= TEXT_LIMIT));
        let versions = stored.chain(ignored.and_then(|file| std::fs::read(file).ok())).chain([Vec::new()]);
        remark.check_citation(&versions.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect::<Vec<_>>());
    }
}
