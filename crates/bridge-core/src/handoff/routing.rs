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
    agent::{Ability, DEFINITIONS},
    sys::{Environment, Error, Result},
};

const BUILT_IN_ROUTES: &str = include_str!("routes.toml");
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1800);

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

/// The user's `delegate.toml`, with the built-in routes added.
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
        let mut routing = if path.symlink_metadata().is_ok() {
            parse(&read_text(&path)?)?
        } else {
            Self::default()
        };

        // A route of the user's replaces the built-in route of the same name.
        for (name, route) in parse(BUILT_IN_ROUTES)?.routes {
            routing.routes.entry(name).or_insert(route);
        }

        routing.validate(&path)?;
        Ok(routing)
    }

    fn validate(&self, path: &Path) -> Result<()> {
        for name in self.lanes.keys() {
            self.lane(name).map_err(|error| invalid(path, error))?;
        }
        for (name, route) in &self.routes {
            if route.lanes.is_empty() {
                return Err(invalid(path, format!("the route `{name}` needs `lanes`")));
            }
        }
        self.route(None, &Route::default())
            .map_err(|error| invalid(path, format!("`default`: {error}")))?;
        Ok(())
    }

    /// The route or lane of this name, or else the default. What the caller has `chosen` overrides its fields.
    pub fn route(&self, name: Option<&str>, chosen: &Route) -> Result<Route> {
        let name = name.or(self.default.as_deref()).unwrap_or("codex");
        let mut route = self.named_route(name)?;

        // The route's model suits only its own lanes and family, so it is dropped if the caller chooses others.
        let has_other_lane = chosen.lanes.iter().any(|lane| !route.lanes.contains(lane));
        if has_other_lane || chosen.family.is_some() {
            route.family = None;
            route.model = None;
        }

        let chosen = chosen.clone();
        Ok(Route {
            lanes: if chosen.lanes.is_empty() {
                route.lanes
            } else {
                chosen.lanes
            },
            family: chosen.family.or(route.family),
            model: chosen.model.or(route.model),
            effort: chosen.effort.or(route.effort),
            suffix: chosen.suffix.or(route.suffix),
        })
    }

    /// The name of a lane also counts as a route, which has only that lane.
    fn named_route(&self, name: &str) -> Result<Route> {
        if let Some(route) = self.routes.get(name) {
            return Ok(route.clone());
        }
        if self.lane(name).is_ok() {
            return Ok(Route {
                lanes: vec![name.into()],
                ..Route::default()
            });
        }

        let known = self.routes.keys().cloned().collect::<Vec<_>>().join(", ");
        Err(Error::Invalid(format!(
            "`{name}` is no lane, nor one of the routes: {known}"
        )))
    }

    fn lane(&self, name: &str) -> Result<Lane> {
        let settings = self.lanes.get(name).cloned().unwrap_or_default();
        let program = match settings.command.split_first() {
            Some((command, args)) => LaneProgram::Command {
                command: command.clone(),
                args: args.to_vec(),
            },
            None => known_program(name)?,
        };
        let timeout = settings.timeout.map_or(DEFAULT_TIMEOUT, Timeout::get);
        Ok(Lane {
            name: name.into(),
            shell: settings.shell,
            ..Lane::new(program, timeout)
        })
    }

    #[cfg(feature = "panel")]
    pub fn is_enabled(&self, lane: &str) -> bool {
        !self.is_disabled(lane)
    }

    fn is_disabled(&self, lane: &str) -> bool {
        self.lanes
            .get(lane)
            .is_some_and(|settings| settings.enabled == Some(false))
    }

    /// The first lane of `route` that is enabled and installed, with the model and effort to ask it for.
    pub(super) fn choose(
        &self,
        route: &Route,
        environment: &Environment,
        folder: &Path,
    ) -> Result<Lane> {
        let mut enabled = Vec::new();
        for name in &route.lanes {
            let lane = self.lane(name)?;
            if !self.is_disabled(name) {
                enabled.push(lane);
            }
        }

        for lane in &enabled {
            if lane.program.locate(environment, folder).is_ok() {
                let (model, effort) = catalogue::resolve(lane, route, environment)?;
                return Ok(Lane {
                    model,
                    effort,
                    ..lane.clone()
                });
            }
        }

        // None is installed. The first is chosen anyway, so that its run reports the missing program.
        enabled.into_iter().next().ok_or_else(|| {
            Error::Refused(format!(
                "no lane of this route ({}) is enabled in delegate.toml",
                route.lanes.join(", ")
            ))
        })
    }
}

/// The program of a lane that has no `command` of its own.
fn known_program(name: &str) -> Result<LaneProgram> {
    let mut names = Vec::new();
    for definition in DEFINITIONS {
        if matches!(definition.ability, Ability::Api { .. }) {
            continue;
        }
        if definition.name == name {
            return Ok(LaneProgram::BuiltIn(definition.id()));
        }
        names.push(definition.name);
    }
    if name == "dsh" {
        return Ok(LaneProgram::Command {
            command: name.into(),
            args: LaneProgram::dsh_arguments(),
        });
    }
    let names = names.join(", ");
    Err(Error::Invalid(format!(
        "the lane `{name}` needs a `command`, as it is none of {names} and dsh"
    )))
}
