//! Turns a route's model family and effort into a model and an effort that the agent offers.

use super::{
    Route,
    lane::{Lane, LaneProgram},
};
use crate::{
    agent::{Model, ModelChoice, definition_of},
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
) -> Result<(Option<String>, Option<String>)> {
    let requested_model = route.model.clone().or(route.family.clone());
    let effort = route.effort.clone();
    // A pinned model wins over a family.
    let family = match route.model {
        Some(_) => None,
        None => route.family.as_deref(),
    };

    let agent = match &lane.program {
        LaneProgram::BuiltIn(agent) => agent,
        LaneProgram::Command { args, .. } => {
            return for_command(lane, args, requested_model, effort);
        }
    };
    let (Some(definition), Some(program)) = (
        definition_of(agent.as_str()),
        lane.program.built_in(environment),
    ) else {
        return Ok((requested_model, effort));
    };
    let effort = if definition.takes_effort {
        effort
    } else {
        None
    };
    let needs_catalogue = match definition.model_choice {
        ModelChoice::Alias => false,
        ModelChoice::Listed => family.is_some(),
        ModelChoice::ListedWithEfforts => family.is_some() || effort.is_some(),
    };
    if !needs_catalogue {
        return Ok((requested_model, effort));
    }

    let catalogue = program.models();
    let model = match family {
        Some(family) => Some(model_of_family(lane, &catalogue, family)?),
        None => requested_model,
    };

    // Without a catalogue, the effort is passed on unchecked.
    let models = catalogue.unwrap_or_default();
    let configured_model = program.configured_model();
    let offered = offered_efforts(&models, model.as_ref().or(configured_model.as_ref()));
    let effort = effort.and_then(|wanted| nearest_effort(&wanted, offered));
    Ok((model, effort))
}

/// A command of the user's can be given only what its arguments have a placeholder for.
fn for_command(
    lane: &Lane,
    arguments: &[String],
    model: Option<String>,
    effort: Option<String>,
) -> Result<(Option<String>, Option<String>)> {
    let has_placeholder = |name: &str| arguments.iter().any(|argument| argument.contains(name));
    if model.is_some() && !has_placeholder("{model}") {
        return Err(Error::Invalid(format!(
            "the lane {} cannot be given a model: its `command` has no `{{model}}`",
            lane.name
        )));
    }
    if !has_placeholder("{effort}") {
        return Ok((model, None));
    }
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

/// The efforts of the model called `name`. The list is empty if that model is not known.
fn offered_efforts<'a>(models: &'a [Model], name: Option<&String>) -> &'a [String] {
    match models.iter().find(|model| Some(&model.name) == name) {
        Some(model) => &model.efforts,
        None => &[],
    }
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
    let models = ["m-9.1-oak", "m-10-oak", "m-10.2-oaken", "m-11-elm"].map(Model::named);
    assert_eq!(
        newest_in_family(&models, "Oak").as_deref(),
        Some("m-10-oak")
    );

    let offered = ["low", "high"].map(String::from);
    assert_eq!(nearest_effort("max", &offered).as_deref(), Some("high"));
    assert_eq!(nearest_effort("medium", &offered).as_deref(), Some("low"));
    assert_eq!(nearest_effort("minimal", &offered), None);
}
