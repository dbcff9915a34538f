//! Making a file's hooks match a manifest, without moving anyone else's.

use codex_peek_hook_protocol::{EventKind, Host};
use serde_json::{Map, Value, json};

use crate::{
    Error, Hook,
    command::Command,
    document::{Document, Key, child, keys},
};

/// Both hosts ignore unknown keys in a handler, and this one does not enter Codex's trust hash.
pub(crate) const OWNER: &str = "installedBy";

const PLACEHOLDER: &str = "Holds this place, since Codex trusts hooks by position.";

/// Where a handler is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub event: String,
    pub group: usize,
    pub handler: usize,
}

impl Place {
    pub fn group_path(&self) -> Vec<Key> {
        keys!["hooks", self.event.as_str(), self.group]
    }

    pub fn path(&self) -> Vec<Key> {
        child(&child(&self.group_path(), "hooks"), self.handler)
    }
}

/// A hook as one host's settings should hold it.
pub(crate) struct Wanted {
    pub event: EventKind,
    matcher: Option<Value>,
    handler: Map<String, Value>,
}

impl Wanted {
    pub fn new(hook: &Hook, command: &Command, owner: &str, host: Host) -> Result<Self, Error> {
        // Codex warns at each start about a timeout that it has to clamp.
        let longest = if host == Host::Codex && is_brief_on_codex(hook.event.name()) {
            3
        } else {
            u32::MAX
        };
        let fields = [
            ("type", Some(json!("command"))),
            ("command", Some(command.line()?.into())),
            (
                "timeout",
                hook.timeout.map(|seconds| seconds.min(longest).into()),
            ),
            (
                "statusMessage",
                hook.status_message.as_deref().map(Value::from),
            ),
            (OWNER, Some(owner.into())),
        ];
        let handler = fields
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?)))
            .collect();
        Ok(Self {
            event: hook.event,
            matcher: hook.matcher.as_deref().map(Value::from),
            handler,
        })
    }

    pub fn is_at(&self, document: &Document, place: &Place) -> bool {
        let handler = place.path();
        self.has_matcher_of(document, place)
            && ["command", "timeout", "statusMessage"]
                .iter()
                .all(|key| document.get(&child(&handler, *key)) == self.handler.get(*key))
    }

    fn has_matcher_of(&self, document: &Document, place: &Place) -> bool {
        document.get(&child(&place.group_path(), "matcher")) == self.matcher.as_ref()
    }
}

pub(crate) fn is_brief_on_codex(event: &str) -> bool {
    matches!(event, "SessionEnd" | "Interrupt")
}

/// Every handler in the file, in order.
pub(crate) fn handlers(document: &Document) -> Vec<(Place, &Value)> {
    fn items(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
        list.as_array().into_iter().flatten().enumerate()
    }
    let events = document
        .get(&["hooks".into()])
        .and_then(Value::as_object)
        .into_iter()
        .flatten();
    let groups = events
        .flat_map(|(event, groups)| items(groups).map(move |(group, value)| (event, group, value)));
    let all = groups.flat_map(|(event, group, value)| {
        items(&value["hooks"]).map(move |(handler, value)| {
            (
                Place {
                    event: event.clone(),
                    group,
                    handler,
                },
                value,
            )
        })
    });
    all.collect()
}

/// The handlers that bear the owner's mark, or bear none and run one of its commands.
pub(crate) fn owned(document: &Document, owner: &str, commands: &[Command]) -> Vec<Place> {
    let is_ours = |handler: &Value| match handler[OWNER].as_str() {
        Some(name) => name == owner,
        None => handler["command"]
            .as_str()
            .is_some_and(|line| commands.iter().any(|command| command.is_line(line))),
    };
    handlers(document)
        .into_iter()
        .filter(|(_, handler)| is_ours(handler))
        .map(|(place, _)| place)
        .collect()
}

/// Takes from `places` the handler that each wanted hook should be, preferring one with its matcher.
pub(crate) fn pair(
    document: &Document,
    wanted: &[Wanted],
    places: &mut Vec<Place>,
) -> Vec<Option<Place>> {
    let mut paired = vec![None; wanted.len()];
    for exact in [true, false] {
        for (hook, found) in wanted
            .iter()
            .zip(&mut paired)
            .filter(|(_, found)| found.is_none())
        {
            let is_alone =
                |place: &Place| document.length(&child(&place.group_path(), "hooks")) == 1;
            let fits = |place: &Place| {
                place.event == hook.event.name()
                    && if exact {
                        hook.has_matcher_of(document, place)
                    } else {
                        is_alone(place)
                    }
            };
            *found = places.iter().position(fits).map(|at| places.remove(at));
        }
    }
    paired
}

/// Updates the `owned` handlers in place and appends the missing ones. Returns the rest, last first, for [`remove`].
pub(crate) fn add(
    document: &mut Document,
    wanted: &[Wanted],
    mut owned: Vec<Place>,
) -> Result<Vec<Place>, Error> {
    for (hook, place) in wanted.iter().zip(pair(document, wanted, &mut owned)) {
        let mut group: Map<_, _> = hook
            .matcher
            .iter()
            .map(|matcher| ("matcher".to_owned(), matcher.clone()))
            .collect();
        if let Some(place) = place {
            document.update(&place.path(), &hook.handler, &["timeout", "statusMessage"])?;
            document.update(&place.group_path(), &group, &["matcher"])?;
        } else {
            let groups = keys!["hooks", hook.event.name()];
            group.insert("hooks".into(), json!([hook.handler]));
            document.set(&child(&groups, document.length(&groups)), group.into())?;
        }
    }
    owned.reverse();
    Ok(owned)
}

/// Removes a handler. Returns how many others follow it in its group, each of which moves up by one.
pub(crate) fn remove(document: &mut Document, host: Host, place: &Place) -> Result<usize, Error> {
    let (group, list) = (place.group_path(), child(&place.group_path(), "hooks"));
    let length = document.length(&list);
    if length > 1 {
        document.remove(&place.path())?;
    } else if host == Host::Codex && place.group + 1 < document.length(&group[..2]) {
        // Codex keys trust by position, so an empty group holds the place for the groups after it.
        document.set(&child(&group, "description"), PLACEHOLDER.into())?;
        document.remove(&list)?;
        document.set(&list, json!([]))?;
    } else {
        document.remove(&group)?;
        for earlier in (0..place.group)
            .rev()
            .map(|index| child(&group[..2], index))
        {
            if document
                .get(&child(&earlier, "description"))
                .is_none_or(|text| text != PLACEHOLDER)
            {
                break;
            }
            document.remove(&earlier)?;
        }
    }
    Ok(length - place.handler - 1)
}
