//! From a family and an effort to what an agent really offers.

use std::path::Path;

use codex_peek_contract::ReviewerKind;

use super::{
    Route,
    lane::{Lane, LaneProgram},
};
use crate::{
    agent::{Model, codex_config, definition_of, run_quick_command},
    sys::{Environment, Error, Result},
};

const EFFORTS: [&str; 8] = [
    "none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra",
];

/// The model and effort to ask for.
pub(super) fn resolve(
    lane: &Lane,
    route: &Route,
    environment: &Environment,
    folder: &Path,
) -> Result<(Option<String>, Option<String>)> {
    let (named, effort) = (
        route.model.clone().or(route.family.clone()),
        route.effort.clone(),
    );
    let family = route.family.as_deref().filter(|_| route.model.is_none());
    let listed = match &lane.program {
        LaneProgram::BuiltIn(agent @ ReviewerKind::Codex)
            if family.is_some() || effort.is_some() =>
        {
            definition_of(*agent).program(environment).models()
        }
        LaneProgram::Agy if family.is_some() => {
            run_quick_command(environment, "agy", folder, &["models"])
                .map(|listing| parse(&listing))
        }
        LaneProgram::Command { args, .. } => {
            let takes = |name: &str| args.iter().any(|argument| argument.contains(name));
            if named.is_some() && !takes("{model}") {
                return Err(Error::Invalid(format!(
                    "the lane {} cannot be given a model: its `command` has no `{{model}}`",
                    lane.name
                )));
            }
            return Ok((named, effort.filter(|_| takes("{effort}"))));
        }
        // Claude Code and Gemini CLI take a family's name for its newest model.
        LaneProgram::BuiltIn(agent) if !definition_of(*agent).takes_effort => {
            return Ok((named, None));
        }
        LaneProgram::BuiltIn(_) | LaneProgram::Agy => return Ok((named, effort)),
    };
    let models = listed.clone().unwrap_or_default();
    let model = match family {
        Some(family) => Some(newest(&models, family).ok_or_else(|| match listed {
            Ok(_) => Error::Invalid(format!(
                "{} lists no model of the family `{family}`",
                lane.name
            )),
            Err(reason) => {
                Error::Unavailable(format!("{} could not list its models: {reason}", lane.name))
            }
        })?),
        None => named,
    };
    let configured = codex_config(environment)
        .get("model")
        .and_then(|name| name.as_str().map(str::to_owned));
    let offered = models
        .iter()
        .find(|each| Some(&each.name) == model.as_ref().or(configured.as_ref()));
    let effort =
        effort.and_then(|wanted| nearest(&wanted, offered.map_or(&[], |model| &model.efforts)));
    Ok((model, effort))
}

/// `agy` prints a name at the start of each line.
fn parse(listing: &str) -> Vec<Model> {
    let names = listing
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    names
        .map(|name| Model {
            name: name.into(),
            is_listed: true,
            efforts: Vec::new(),
        })
        .collect()
}

/// Of two with one version, the first in the catalogue.
fn newest(models: &[Model], family: &str) -> Option<String> {
    let family = format!("-{}-", family.to_lowercase());
    let members = models.iter().filter(|model| {
        model.is_listed && format!("-{}-", model.name.to_lowercase()).contains(&family)
    });
    let version = |model: &&Model| {
        model
            .name
            .split(['-', '.'])
            .filter_map(|part| part.parse().ok())
            .collect::<Vec<u64>>()
    };
    members
        .rev()
        .max_by_key(version)
        .map(|model| model.name.clone())
}

/// With no list the effort is kept. With nothing below it, the agent decides.
fn nearest(wanted: &str, offered: &[String]) -> Option<String> {
    let is_offered = |effort: &str| offered.iter().any(|each| each == effort);
    match EFFORTS.iter().position(|effort| *effort == wanted) {
        Some(rank) if !offered.is_empty() => EFFORTS[..=rank]
            .iter()
            .rfind(|effort| is_offered(effort))
            .map(|effort| (*effort).into()),
        _ => Some(wanted.into()),
    }
}

#[test]
fn versions_are_numbers_and_efforts_only_drop() {
    let models = parse("m-9.1-oak\nm-10-oak  Ten\nm-10.2-oaken\nm-11-elm\n");
    assert_eq!(newest(&models, "Oak").as_deref(), Some("m-10-oak"));
    let offered = ["low", "high"].map(String::from);
    let chosen = ["max", "medium", "minimal"].map(|wanted| nearest(wanted, &offered));
    assert_eq!(chosen, [Some("high".into()), Some("low".into()), None]);
}
