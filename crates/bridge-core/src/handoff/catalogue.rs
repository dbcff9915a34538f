//! Turns a route's model family and effort into a model and an effort that the agent offers.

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

/// From the lowest to the highest.
const EFFORTS: [&str; 8] = [
    "none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra",
];

/// Returns the model and the effort to ask for. Where one is none, the agent uses its own setting.
pub(super) fn resolve(
    lane: &Lane,
    route: &Route,
    environment: &Environment,
    folder: &Path,
) -> Result<(Option<String>, Option<String>)> {
    let requested_model = route.model.clone().or(route.family.clone());
    let effort = route.effort.clone();
    // A pinned model wins over a family.
    let family = match route.model {
        Some(_) => None,
        None => route.family.as_deref(),
    };

    let catalogue = match &lane.program {
        LaneProgram::BuiltIn(agent @ ReviewerKind::Codex)
            if family.is_some() || effort.is_some() =>
        {
            definition_of(*agent).program(environment).models()
        }
        LaneProgram::Agy if family.is_some() => {
            run_quick_command(environment, "agy", folder, &["models"])
                .map(|listing| parse_agy_models(&listing))
        }
        LaneProgram::Command { args, .. } => {
            let has_placeholder = |name: &str| args.iter().any(|argument| argument.contains(name));
            if requested_model.is_some() && !has_placeholder("{model}") {
                return Err(Error::Invalid(format!(
                    "the lane {} cannot be given a model: its `command` has no `{{model}}`",
                    lane.name
                )));
            }
            if !has_placeholder("{effort}") {
                return Ok((requested_model, None));
            }
            return Ok((requested_model, effort));
        }
        // Claude Code and Gemini CLI take a family's name as an alias for its newest model.
        LaneProgram::BuiltIn(agent) if !definition_of(*agent).takes_effort => {
            return Ok((requested_model, None));
        }
        LaneProgram::BuiltIn(_) | LaneProgram::Agy => return Ok((requested_model, effort)),
    };

    let model = match family {
        Some(family) => Some(model_of_family(lane, &catalogue, family)?),
        None => requested_model,
    };

    // Without a catalogue, the effort is passed on unchecked.
    let models = catalogue.unwrap_or_default();
    let configured_model = configured_codex_model(environment);
    let offered = offered_efforts(&models, model.as_ref().or(configured_model.as_ref()));
    let effort = effort.and_then(|wanted| nearest_effort(&wanted, offered));
    Ok((model, effort))
}

/// Returns the newest model of `family`, or an error that says why there is none.
fn model_of_family(
    lane: &Lane,
    catalogue: &Result<Vec<Model>, String>,
    family: &str,
) -> Result<String> {
    let models = catalogue.as_ref().map_err(|reason| {
        Error::Unavailable(format!("{} could not list its models: {reason}", lane.name))
    })?;
    newest_in_family(models, family).ok_or_else(|| {
        Error::Invalid(format!(
            "{} lists no model of the family `{family}`",
            lane.name
        ))
    })
}

fn configured_codex_model(environment: &Environment) -> Option<String> {
    let config = codex_config(environment);
    Some(config.get("model")?.as_str()?.to_owned())
}

/// The efforts of the model called `name`. The list is empty if that model is not known.
fn offered_efforts<'a>(models: &'a [Model], name: Option<&String>) -> &'a [String] {
    match models.iter().find(|model| Some(&model.name) == name) {
        Some(model) => &model.efforts,
        None => &[],
    }
}

/// `agy` prints a name at the start of each line.
fn parse_agy_models(listing: &str) -> Vec<Model> {
    listing
        .lines()
        .filter_map(|line| line.split_whitespace().next())
        .map(|name| Model {
            name: name.into(),
            is_listed: true,
            efforts: Vec::new(),
        })
        .collect()
}

/// If two models have the same version, the first in the catalogue wins.
fn newest_in_family(models: &[Model], family: &str) -> Option<String> {
    // The dashes make the family match whole words only: `oak`, but not `oaken`.
    let family = format!("-{}-", family.to_lowercase());
    let members = models.iter().filter(|model| {
        model.is_listed && format!("-{}-", model.name.to_lowercase()).contains(&family)
    });

    // Of equal items `max_by_key` takes the last, so the order is reversed.
    let newest = members.rev().max_by_key(|model| version_of(&model.name))?;
    Some(newest.name.clone())
}

/// The parts of a model's name that are numbers, such as `[9, 1]` for `m-9.1-oak`.
fn version_of(name: &str) -> Vec<u64> {
    name.split(['-', '.'])
        .filter_map(|part| part.parse().ok())
        .collect()
}

/// Returns the highest offered effort that is not above `wanted`, or none if all are above it.
///
/// `wanted` is kept as it is if its rank or the offered efforts are not known.
fn nearest_effort(wanted: &str, offered: &[String]) -> Option<String> {
    if offered.is_empty() {
        return Some(wanted.into());
    }
    let Some(rank) = EFFORTS.iter().position(|effort| *effort == wanted) else {
        return Some(wanted.into());
    };

    let is_offered = |effort: &str| offered.iter().any(|each| each == effort);
    let nearest = EFFORTS[..=rank].iter().rfind(|effort| is_offered(effort))?;
    Some((*nearest).into())
}

#[test]
fn versions_are_numbers_and_efforts_only_drop() {
    let models = parse_agy_models("m-9.1-oak\nm-10-oak  Ten\nm-10.2-oaken\nm-11-elm\n");
    assert_eq!(
        newest_in_family(&models, "Oak").as_deref(),
        Some("m-10-oak")
    );

    let offered = ["low", "high"].map(String::from);
    assert_eq!(nearest_effort("max", &offered).as_deref(), Some("high"));
    assert_eq!(nearest_effort("medium", &offered).as_deref(), Some("low"));
    assert_eq!(nearest_effort("minimal", &offered), None);
}
