//! The impact map: asks the scout for one, stores it with the content that it was made from, and tells when it is stale.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use codex_peek_contract::{
    Content, Contract, Hint, Hints, Member, RepoPath, ReviewerRun, parse_answer,
    secrets::mask,
    text::{cleaned, head, one_line},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Scout,
    package::{Package, answer_schema},
};
use crate::{
    agent::{AgentError, Call, Exchange},
    snapshot::Snapshot,
    store::Database,
    sys::{Error, Observer, Result, below, files, join},
};

/// The most files that are kept of each list in a map.
const MAX_IMPACTS: usize = 100;

/// What [`Project::map`](crate::Project::map) is to cover.
#[derive(Clone, Debug, Default)]
pub struct MapRequest {
    /// The work that is planned.
    pub task: String,
    /// The files that it starts from. Without any: those that `task` names, and all that is uncommitted.
    pub paths: Vec<PathBuf>,
}

/// One file of a map.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Impact {
    /// Its path.
    pub path: String,
    /// Why it is there.
    pub reason: String,
    /// Whether the project had such a file.
    #[serde(default)]
    pub exists: bool,
}

/// What a scout says that some work touches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ImpactMap {
    /// In a sentence or two.
    pub summary: String,
    /// What must change.
    pub direct: Vec<Impact>,
    /// What may break.
    pub indirect: Vec<Impact>,
    /// The tests to run or change.
    pub tests: Vec<Impact>,
    /// What must be kept in step.
    pub docs_and_config: Vec<Impact>,
    /// What should be left alone.
    pub out_of_scope: Vec<Impact>,
}

/// A worktree's newest map.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StoredMap {
    /// The map.
    pub map: ImpactMap,
    /// The work that it is for.
    pub task: String,
    /// When it was made.
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub time: Timestamp,
    /// By whom.
    pub scout: ReviewerRun,
    /// The files that have changed since. With any, the map is stale.
    pub stale: Vec<RepoPath>,
}

/// The content of each file that went into a map or is named in it, at the time when the map was made.
pub(super) type Sources = BTreeMap<RepoPath, Content>;

/// A stored map that has been compared with the worktree.
pub(super) struct CheckedMap {
    pub map: StoredMap,
    pub sources: Sources,
    /// The files that it was compared with.
    pub snapshot: Snapshot,
}

impl Scout {
    /// Exactly what [`Project::map`](crate::Project::map) would send.
    pub fn map_package(&self, request: &MapRequest) -> Result<String> {
        let contract = self.checkout.contract()?;
        let snapshot = self.checkout.snapshot_for_reading()?;
        Ok(self.package(request, &contract, &snapshot)?.prompt)
    }

    /// Has the scout make a map, and keeps it as the worktree's newest.
    pub fn map(&self, request: &MapRequest, observer: &dyn Observer) -> Result<StoredMap> {
        let environment = self.gate.environment();
        environment.require_outside_agent()?;
        environment.require_writable(Some("scout"))?;
        let contract = self.checkout.contract()?;
        let scout = self.choose_scout(&contract)?;
        let snapshot = self.checkout.worktree().snapshot()?;
        let Package {
            prompt,
            mut sources,
        } = self.package(request, &contract, &snapshot)?;

        let exchange = self.ask_scout(&scout, &contract, &prompt, observer)?;
        Database::open(environment)?.keep_thread(&self.checkout, &exchange.run)?;
        let answer = parse_map(&exchange, environment.hints());
        if answer.is_err() && exchange.answer != Err(AgentError::Cancelled) {
            files::replace(&self.failure_marker(), b"")?;
        }
        let mut map = answer?;
        self.clean_map(&mut map, &snapshot, &mut sources);

        let stored = StoredMap {
            map,
            task: head(&mask(&request.task), 2000).into_owned(),
            time: environment.now(),
            scout: exchange.run,
            stale: Vec::new(),
        };
        let map_file = self.map_file();
        files::save(&map_file, &(stored, sources))?;
        files::remove(&self.failure_marker())?;
        self.stored_map()?
            .ok_or_else(|| Error::damaged(&map_file, "it is gone"))
    }

    fn ask_scout(
        &self,
        scout: &Member,
        contract: &Contract,
        prompt: &str,
        observer: &dyn Observer,
    ) -> Result<Exchange> {
        let settings = &contract.reviewer;
        let schema = answer_schema().to_string();
        self.gate.call(&Call {
            prompt,
            schema: settings.schema.then_some(&schema),
            ..Call::under(contract, scout, self.checkout.root(), observer)
        })
    }

    /// Bounds the scout's answer, makes its text safe to show, and adds the files that it names to `sources`.
    fn clean_map(&self, map: &mut ImpactMap, snapshot: &Snapshot, sources: &mut Sources) {
        map.summary = cleaned(&map.summary);
        for impacts in [
            &mut map.direct,
            &mut map.indirect,
            &mut map.tests,
            &mut map.docs_and_config,
            &mut map.out_of_scope,
        ] {
            impacts.truncate(MAX_IMPACTS);
            for impact in impacts {
                self.resolve_path(impact, snapshot, sources);
                impact.path = one_line(&mask(&impact.path), 500);
                impact.reason = one_line(&cleaned(&impact.reason), 500);
            }
        }
    }

    /// Finds the file or folder that the scout means by a path, and adds what is there to `sources`.
    fn resolve_path(&self, impact: &mut Impact, snapshot: &Snapshot, sources: &mut Sources) {
        let Ok(path) = self.relative(without_line_number(&impact.path).as_ref()) else {
            // The path lies outside the project.
            impact.exists = false;
            return;
        };

        let mut named = vec![(path.clone(), snapshot.get(&path))];
        if self.is_folder(&path) {
            named.extend(files_in(&path, snapshot));
        }
        impact.path = path.to_string();
        impact.exists = named.iter().any(|(_, content)| content.is_some());
        sources.extend(named);
    }

    /// The worktree's newest map, checked against the files as they are.
    pub fn stored_map(&self) -> Result<Option<StoredMap>> {
        Ok(self.checked_map()?.map(|checked| checked.map))
    }

    /// Like [`Self::stored_map`], with what the map was made from and checked against.
    pub(super) fn checked_map(&self) -> Result<Option<CheckedMap>> {
        let Some((mut map, sources)) = files::load::<(StoredMap, Sources)>(&self.map_file())?
        else {
            return Ok(None);
        };
        let snapshot = self.checkout.snapshot_for_reading()?;
        map.stale = self.stale_files(&sources, &snapshot);
        Ok(Some(CheckedMap {
            map,
            sources,
            snapshot,
        }))
    }

    /// The sources that have changed, and the new files in any source that is a folder, sorted.
    fn stale_files(&self, sources: &Sources, snapshot: &Snapshot) -> Vec<RepoPath> {
        let mut stale = BTreeSet::new();
        for (path, content) in sources {
            if snapshot.get(path) != *content {
                stale.insert(path.clone());
            }
            if content.is_none() && self.is_folder(path) {
                let inside = files_in(path, snapshot).map(|(file, _)| file);
                stale.extend(inside.filter(|file| !sources.contains_key(file)));
            }
        }
        stale.into_iter().collect()
    }

    fn is_folder(&self, path: &RepoPath) -> bool {
        join(self.checkout.root(), path.as_bytes()).is_dir()
    }

    fn map_file(&self) -> PathBuf {
        self.checkout.worktree().folder().join("map.json")
    }

    /// An empty file that is written when the scout fails, and removed when it next succeeds.
    pub(super) fn failure_marker(&self) -> PathBuf {
        self.checkout.worktree().folder().join("scout-failed")
    }

    /// The scout that the contract names. Fails if scouting is off or that scout cannot be started.
    pub(super) fn choose_scout(&self, contract: &Contract) -> Result<Member> {
        let settings = &contract.scout;
        let environment = self.gate.environment();
        if !settings.enabled {
            return Err(Error::Refused("scouting is off".into()).with_hint(Hint::EnableScout));
        }

        let member = match &settings.agent {
            Some(agent) => Some(Member::from(agent.clone())),
            None => contract.reviewer.agent.first().cloned(),
        };
        let Some(member) = member else {
            return Err(Error::Unavailable(
                "there is no scout; set `scout.agent`".into(),
            ));
        };

        self.gate
            .agents
            .require_available(environment, &member.agent)?;
        Ok(Member {
            model: settings.model.clone().or(member.model),
            ..member
        })
    }
}

fn parse_map(exchange: &Exchange, hints: Hints) -> Result<ImpactMap> {
    let text = exchange.text(hints)?;
    parse_answer::<ImpactMap>(&text)
        .map_err(|why| Error::Unavailable(format!("{} made no map: {why}", exchange.run.agent)))
}

/// Models often write a path as `src/lib.rs:12`.
fn without_line_number(path: &str) -> &str {
    match path.split_once(':') {
        Some((file, line)) if line.starts_with(char::is_numeric) => file,
        _ => path,
    }
}

fn files_in(folder: &RepoPath, snapshot: &Snapshot) -> impl Iterator<Item = (RepoPath, Content)> {
    let inside = snapshot
        .files()
        .filter(|(file, _)| below(folder.as_bytes(), file.as_bytes()).is_some());
    inside.map(|(file, entry)| (file, Some(entry)))
}
