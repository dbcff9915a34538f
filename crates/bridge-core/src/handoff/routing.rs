//! `delegate.toml`: which agent, model and effort take which kind of task.

use std::{collections::BTreeMap, path::Path, time::Duration};

use codex_peek_contract::Timeout;
use serde::{Deserialize, Serialize};

use super::{
    catalogue, invalid,
    lane::{Lane, LaneProgram},
    read_text,
};
use crate::{
    agent::DEFINITIONS,
    sys::{Environment, Error, Result},
};

const BUILT_IN: &str = include_str!("routes.toml");
const TIMEOUT: Duration = Duration::from_secs(1800);

/// Who takes a task. What is left out comes from the configuration, and then from the agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Route {
    /// The lanes that may take it. The first that is enabled and installed does.
    pub lanes: Vec<String>,
    /// The newest model of this family.
    pub family: Option<String>,
    /// Exactly this model.
    pub model: Option<String>,
    /// The effort, or the nearest below it that the model has.
    pub effort: Option<String>,
    /// Added to the constraints of each brief.
    pub suffix: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Routing {
    default: Option<String>,
    pub escalate: Vec<String>,
    pub attempts: Option<u32>,
    pub review: bool,
    lanes: BTreeMap<String, LaneSettings>,
    routes: BTreeMap<String, Route>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LaneSettings {
    enabled: Option<bool>,
    shell: bool,
    timeout: Option<Timeout>,
    /// A program and its arguments.
    command: Vec<String>,
}

impl Routing {
    /// The file is read for each task, so an edit counts at once.
    pub fn load(environment: &Environment) -> Result<Self> {
        let path = environment.state_dir().routes();
        let parse = |text: &str| {
            toml_edit::de::from_str::<Self>(text).map_err(|error| invalid(&path, error))
        };
        let mut own = if path.symlink_metadata().is_ok() {
            parse(&read_text(&path)?)?
        } else {
            Self::default()
        };
        own.routes = parse(BUILT_IN)?
            .routes
            .into_iter()
            .chain(own.routes)
            .collect();
        own.lanes
            .keys()
            .try_for_each(|name| own.lane(name).map(drop))
            .map_err(|error| invalid(&path, error))?;
        if let Some((name, _)) = own.routes.iter().find(|(_, route)| route.lanes.is_empty()) {
            return Err(invalid(&path, format!("the route `{name}` needs `lanes`")));
        }
        own.route(None, &Route::default())
            .map_err(|error| invalid(&path, format!("`default`: {error}")))?;
        Ok(own)
    }

    /// The route or lane of this name, or else the default, with what the caller has `chosen` laid over it.
    pub fn route(&self, name: Option<&str>, chosen: &Route) -> Result<Route> {
        let name = name.or(self.default.as_deref()).unwrap_or("codex");
        let mut route = match self.routes.get(name) {
            Some(route) => route.clone(),
            None if self.lane(name).is_ok() => Route {
                lanes: vec![name.into()],
                ..Route::default()
            },
            None => {
                let known = self.routes.keys().cloned().collect::<Vec<_>>().join(", ");
                return Err(Error::Invalid(format!(
                    "`{name}` is no lane, nor one of the routes: {known}"
                )));
            }
        };
        // A model belongs to its lane.
        if !chosen.lanes.iter().all(|lane| route.lanes.contains(lane)) || chosen.family.is_some() {
            (route.family, route.model) = (None, None);
        }
        let Route {
            lanes,
            family,
            model,
            effort,
            suffix,
        } = chosen.clone();
        Ok(Route {
            lanes: if lanes.is_empty() { route.lanes } else { lanes },
            family: family.or(route.family),
            model: model.or(route.model),
            effort: effort.or(route.effort),
            suffix: suffix.or(route.suffix),
        })
    }

    /// The lane, and whether it is enabled.
    fn lane(&self, name: &str) -> Result<(Lane, bool)> {
        let settings = self.lanes.get(name).cloned().unwrap_or_default();
        let program = match (settings.command.split_first(), name) {
            (Some((command, args)), _) => LaneProgram::Command {
                command: command.clone(),
                args: args.to_vec(),
            },
            _ if let Some(known) = DEFINITIONS
                .iter()
                .find(|known| known.kind.to_string() == name) =>
            {
                LaneProgram::BuiltIn(known.kind)
            }
            (_, "agy") => LaneProgram::Agy,
            (_, "dsh") => LaneProgram::Command {
                command: name.into(),
                args: LaneProgram::dsh_arguments(),
            },
            _ => {
                return Err(Error::Invalid(format!(
                    "the lane `{name}` needs a `command`, as it is none of codex, claude, dsh, gemini and agy"
                )));
            }
        };
        let lane = Lane::new(program, settings.timeout.map_or(TIMEOUT, Timeout::get));
        Ok((
            Lane {
                name: name.into(),
                shell: settings.shell,
                ..lane
            },
            settings.enabled != Some(false),
        ))
    }

    #[cfg(feature = "panel")]
    pub fn is_enabled(&self, lane: &str) -> bool {
        self.lanes
            .get(lane)
            .is_none_or(|settings| settings.enabled != Some(false))
    }

    pub(super) fn choose(
        &self,
        route: &Route,
        environment: &Environment,
        folder: &Path,
    ) -> Result<Lane> {
        let lanes = route
            .lanes
            .iter()
            .map(|name| self.lane(name))
            .collect::<Result<Vec<_>>>()?;
        let enabled: Vec<_> = lanes
            .into_iter()
            .filter_map(|(lane, is_enabled)| is_enabled.then_some(lane))
            .collect();
        let installed = enabled
            .iter()
            .find(|lane| lane.program.locate(environment, folder).is_ok());
        let Some(lane) = installed.or(enabled.first()) else {
            return Err(Error::Refused(format!(
                "no lane of this route ({}) is enabled in delegate.toml",
                route.lanes.join(", ")
            )));
        };
        if installed.is_none() {
            return Ok(lane.clone());
        }
        let (model, effort) = catalogue::resolve(lane, route, environment, folder)?;
        Ok(Lane {
            model,
            effort,
            ..lane.clone()
        })
    }
}
