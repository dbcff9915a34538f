//! Whether the gate can work, found out without a model call.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::{Duration, Instant},
};

use codex_peek_contract::{
    Check, Contract, Hint, Hints, Member, Mode,
    secrets::mask,
    text::{joined, one_line},
};
use codex_peek_hook_protocol::{EventKind, Host, Version};
use codex_peek_installer::{Entry, EntryState};
use jiff::{SignedDuration, Timestamp};

use super::{HostInfo, Setup, SetupOptions, setup::NO_HOST, shell::commands_in, support_for};
use crate::{
    agent::{AgentError, Call, OwnProgram, definition_of},
    attribution::{Checkout, OpenTurn},
    gate::{Link, TeamContract},
    store::Database,
    sys::{Diagnosis, Error, Folder, Health, Result, files, process},
};

/// What keeps the hooks that `setup` has installed from running in `checkout`. It only reads files.
pub(crate) fn hook_problems(checkout: &Checkout) -> Vec<Diagnosis> {
    let environment = checkout.environment();
    let Some(setup) = Setup::as_last_seen(environment) else {
        return Vec::new();
    };

    let mut found = Vec::new();
    // An entry that is only out of date still runs.
    if let Err(error) = setup.check_all_entries(&mut found, |state| state != EntryState::Outdated) {
        found.push(Diagnosis::problem("Hooks", error, "Mend that file."));
    }
    for info in &setup.hosts {
        found.extend(check_host_settings(info.host, checkout, checkout.root()));
    }
    found.retain(|diagnosis| diagnosis.health == Health::Problem);
    found
}

impl Setup {
    /// Looks at the hosts, their hooks, the reviewer's login and our state, for work in `project` from `cwd`.
    pub fn diagnose(&self, project: &impl AsRef<Checkout>, cwd: &Path) -> Vec<Diagnosis> {
        let checkout = project.as_ref();
        let hints = self.environment.hints();
        let mut found = Vec::new();
        if let Err(error) = self.check_hooks(&mut found) {
            found.push(Diagnosis::problem(
                "Hooks",
                error,
                &hints.after("Mend that file first.", &Hint::SetUp),
            ));
        }
        for info in &self.hosts {
            found.extend(check_host_settings(info.host, checkout, cwd));
        }
        match checkout.contract() {
            Ok(contract) => {
                found.push(check_mode(checkout, contract.verify));
                found.extend(check_reviewers(checkout, &contract));
                found.extend(
                    contract
                        .gate
                        .checks
                        .iter()
                        .filter_map(|check| check_command(checkout, check)),
                );
                found.extend(
                    self.gate()
                        .contract_editor(checkout)
                        .team_contract()
                        .map(check_team_contract),
                );
            }
            Err(error) => found.push(Diagnosis::problem(
                "Contract",
                error,
                &hints.after("Mend it.", &Hint::EditContract),
            )),
        }
        found.extend(check_state(checkout));
        found
    }

    /// Puts back our own entries as `setup` made them, and makes the state private. Returns what it did.
    pub fn repair(&self) -> Result<Vec<String>> {
        let mut done = Vec::new();
        if let Some(choices) = self.stored_choices()? {
            for change in self.install(choices)? {
                done.push(format!("Repaired our entries in {}", change.path));
            }
        }
        #[cfg(unix)]
        {
            let state = self.environment.state();
            if is_shared(state) {
                fs_err::set_permissions(
                    state,
                    std::os::unix::fs::PermissionsExt::from_mode(0o700),
                )?;
                done.push(format!("Made {} private", state.display()));
            }
        }
        Ok(done)
    }

    fn stored_choices(&self) -> Result<Option<SetupOptions>> {
        files::load(&self.environment.state_dir().setup_choices())
    }

    fn check_hooks(&self, found: &mut Vec<Diagnosis>) -> Result<()> {
        if self.hosts.is_empty() {
            let remedy = "Install one, or set CLAUDE_BIN or CODEX_BIN.";
            found.push(Diagnosis::problem("Hosts", NO_HOST, remedy));
        }
        found.extend(self.hosts.iter().map(check_program));
        found.extend(self.check_remembered_programs());
        found.extend(self.check_own_path());
        self.check_all_entries(found, |_| true)?;
        if !self.node_tool_hooks()?.is_empty() {
            let remedy = &self
                .environment
                .hints()
                .after("Replace them.", &Hint::SetUp);
            found.push(Diagnosis::warning(
                "Hooks",
                "those of Codex Peek for Node run too",
                remedy,
            ));
        }
        Ok(())
    }

    /// Checks our entries in every host that gets any, leaving out those in a state that does not `matter`.
    fn check_all_entries(
        &self,
        found: &mut Vec<Diagnosis>,
        matter: fn(EntryState) -> bool,
    ) -> Result<()> {
        let choices = self.stored_choices()?;
        let status = self.installer(choices.unwrap_or_default())?.status()?;
        for info in self.hosts.iter().filter(|info| !is_too_old(info)) {
            if let Some(gone) = self.check_hooks_program(info.host, &status.entries) {
                found.push(gone);
                continue;
            }
            let own = status
                .entries
                .iter()
                .filter(|entry| entry.host == info.host && matter(entry.state));
            found.extend(self.check_entries(info.host, &Vec::from_iter(own), choices));
        }
        Ok(())
    }

    /// On Windows, some hosts' hooks can name a program whose path has a space only by its name.
    fn check_own_path(&self) -> Option<Diagnosis> {
        if !cfg!(windows) || !self.program.as_str().contains(' ') {
            return None;
        }
        let is_on_path =
            which::which_in(self.program.file_name()?, self.environment.get("PATH"), ".").is_ok();
        let message = format!(
            "Codex, Cursor and Qwen Code cannot run {}, since its path has a space",
            self.program
        );
        (!is_on_path).then(|| Diagnosis::problem("Hooks", message, "Add its folder to PATH."))
    }

    /// The problem that the hooks of `host` run a program that is not there, as after a move or on another machine.
    fn check_hooks_program(&self, host: Host, entries: &[Entry]) -> Option<Diagnosis> {
        let own = entries.iter().filter(|entry| entry.host == host);
        let mut programs = own.filter_map(|entry| entry.program.as_ref());
        let gone = programs.find(|program| program.is_absolute() && !program.exists())?;

        let remedy = self
            .environment
            .hints()
            .after("Install them again.", &Hint::Repair);
        Some(Diagnosis::problem(
            format!("{host} hooks"),
            format!("they run {gone}, which is gone"),
            &remedy,
        ))
    }

    /// A host that is started from the desktop finds an agent only where `setup` saw it.
    fn check_remembered_programs(&self) -> Option<Diagnosis> {
        let last = Self::as_last_seen(&self.environment)?;
        let has_moved = |info: &&HostInfo| {
            let seen = last.hosts.iter().find(|seen| seen.host == info.host);
            let is_still_there = seen
                .and_then(|seen| seen.program.as_deref())
                .is_some_and(Path::exists);
            info.program.is_some() && !is_still_there
        };
        let moved = self.hosts.iter().find(has_moved)?;
        let message = "is not where the last setup saw it, so a host started from the desktop may not find it";
        let remedy = self
            .environment
            .hints()
            .after("Note where it is now.", &Hint::Repair);
        Some(Diagnosis::warning(moved.host, message, &remedy))
    }

    /// Whether our `entries` in the settings of `host` are as `setup` made them.
    fn check_entries(
        &self,
        host: Host,
        entries: &[&Entry],
        choices: Option<SetupOptions>,
    ) -> Vec<Diagnosis> {
        let topic = format!("{host} hooks");
        let mut faults = BTreeMap::<_, Vec<_>>::new();
        for entry in entries {
            if !matches!(entry.state, EntryState::Installed | EntryState::Taken) {
                faults.entry(entry.state).or_default().push(entry);
            }
        }
        if faults.is_empty() {
            let state = if support_for(host).needs_trust() {
                "installed and trusted"
            } else {
                "installed"
            };
            return vec![Diagnosis::ok(
                topic,
                format!("{state}; {}", self.last_fired(host, entries)),
            )];
        }

        let mut found = Vec::new();
        for (state, affected) in faults {
            let names = joined(
                affected
                    .iter()
                    .map(|entry| entry.what.trim_end_matches(" hook")),
            );
            let message = format!("{state}: {names} ({})", affected[0].file);
            found.push(Diagnosis::problem(
                &topic,
                message,
                &remedy_for(host, state, choices, self.environment.hints()),
            ));
        }
        found
    }

    fn last_fired(&self, host: Host, entries: &[&Entry]) -> String {
        let mut fired = Vec::new();
        for event in entries
            .iter()
            .filter_map(|entry| entry.what.strip_suffix(" hook"))
        {
            let marker = self
                .environment
                .state_dir()
                .fired_marker(host.name(), event);
            let modified = marker.metadata().and_then(|metadata| metadata.modified());
            if let Ok(Ok(time)) = modified.map(Timestamp::try_from) {
                let seconds = self.environment.now().duration_since(time).as_secs().max(0);
                fired.push(format!(
                    "{event} {:#} ago",
                    SignedDuration::from_secs(seconds)
                ));
            }
        }
        if fired.is_empty() {
            "none has fired yet".into()
        } else {
            format!("last fired: {}", fired.join(", "))
        }
    }
}

fn oldest_version(host: Host) -> Version {
    EventKind::Stop.since(host).unwrap_or(Version::new(0, 0, 0))
}

fn is_too_old(info: &HostInfo) -> bool {
    info.version
        .is_some_and(|version| version < oldest_version(info.host))
}

fn check_program(info: &HostInfo) -> Diagnosis {
    let host = info.host;
    match (&info.program, info.version) {
        (Some(_), Some(version)) if is_too_old(info) => {
            let oldest = oldest_version(host);
            let message = format!("version {version} is older than {oldest}, so it gets no hooks");
            Diagnosis::problem(host, message, "Upgrade it.")
        }
        (Some(program), Some(version)) => {
            Diagnosis::ok(host, format!("{version} at {}", program.display()))
        }
        (Some(program), None) => Diagnosis::warning(
            host,
            format!("{} gives no version", program.display()),
            "Reinstall it.",
        ),
        (None, _) => Diagnosis::ok(host, "has settings here, but no program on PATH"),
    }
}

fn remedy_for(
    host: Host,
    state: EntryState,
    choices: Option<SetupOptions>,
    hints: Hints,
) -> String {
    match (state, choices) {
        (EntryState::Disabled, _) => support_for(host).enable_hooks().into(),
        (_, None) => hints.after("Install them.", &Hint::SetUp),
        (EntryState::Untrusted | EntryState::Modified, Some(SetupOptions { trust: false, .. })) => {
            let by_hand = format!("Start `{}` and trust them, or let us do it.", host.name());
            hints.after(&by_hand, &Hint::SetUp)
        }
        _ => hints.after("They can be repaired.", &Hint::Repair),
    }
}

/// Looks for settings that turn the hooks of `host` off: the user's, and those in each folder from `cwd` up to the top
/// of the project.
fn check_host_settings(host: Host, checkout: &Checkout, cwd: &Path) -> Vec<Diagnosis> {
    let environment = checkout.environment();
    let is_in_project =
        |folder: &&Path| folder.starts_with(checkout.root()) && *folder != environment.home();
    let support = support_for(host);
    let mut found = Vec::from_iter(support.diagnose(environment, cwd));
    for folder in cwd.ancestors().take_while(is_in_project) {
        found.extend(support.check_project_settings(environment, folder));
    }
    found
}

fn check_mode(checkout: &Checkout, mode: Mode) -> Diagnosis {
    let message = format!("{mode} in {}", checkout.root().display());
    if mode == Mode::Off {
        let remedy = checkout
            .environment()
            .hints()
            .after("Nothing is reviewed here.", &Hint::TurnOn);
        Diagnosis::warning("Gate", message, &remedy)
    } else {
        Diagnosis::ok("Gate", message)
    }
}

fn check_reviewers(checkout: &Checkout, contract: &Contract) -> Vec<Diagnosis> {
    const TOPIC: &str = "Reviewer";
    let members = &contract.reviewer.agent;
    if members.is_empty() && contract.gate.checks.is_empty() {
        return vec![Diagnosis::problem(
            TOPIC,
            "none, and no checks",
            "Set `gate.checks` or `reviewer.agent`.",
        )];
    }
    if members.is_empty() {
        return vec![Diagnosis::ok(TOPIC, "none: the checks alone decide")];
    }

    let mut found = Vec::new();
    let mut checked = BTreeSet::new();
    for member in members.iter().chain(&contract.reviewer.fallback) {
        if !checked.insert(&member.agent) {
            continue;
        }
        let name = member.agent.as_str();
        let mut diagnoses = diagnose_reviewer(checkout, contract, member).unwrap_or_else(|error| {
            let remedy = error.remedy(name, checkout.environment().hints()) + ".";
            vec![Diagnosis::problem(
                TOPIC,
                format!("{name} {error}"),
                &remedy,
            )]
        });
        if !members.contains(member) {
            // The gate works without its fallback, until the reviewer fails.
            for diagnosis in &mut diagnoses {
                diagnosis.topic = "Fallback".into();
                if diagnosis.health == Health::Problem {
                    diagnosis.health = Health::Warning;
                }
            }
        }
        found.extend(diagnoses);
    }
    found
}

fn diagnose_reviewer(
    checkout: &Checkout,
    contract: &Contract,
    member: &Member,
) -> Result<Vec<Diagnosis>, AgentError> {
    let environment = checkout.environment();
    let call = Call {
        deadline: Instant::now() + Duration::from_secs(20),
        ..Call::under(contract, member, checkout.root(), &())
    };
    if let Some(words) = call.command {
        let command = OwnProgram { environment, words }.command(&call)?;
        let message = format!(
            "{}: your own, at {}",
            member.agent,
            command.get_program().display()
        );
        return Ok(vec![Diagnosis::ok("Reviewer", message)]);
    }
    match definition_of(member.agent.as_str()).and_then(|known| known.reviewer(environment)) {
        Some(reviewer) => reviewer.diagnose(&call),
        None => Ok(Vec::new()),
    }
}

fn check_team_contract(team: TeamContract) -> Diagnosis {
    const TOPIC: &str = "Team contract";
    match &team.remedy {
        Some(remedy) => Diagnosis::warning(TOPIC, team.message, remedy),
        None => Diagnosis::ok(TOPIC, team.message),
    }
}

/// Whether the programs that `check` names are installed. It runs none of them.
fn check_command(checkout: &Checkout, check: &Check) -> Option<Diagnosis> {
    /// After one of these, programs may be found where we would not look.
    const MOVE_THE_SEARCH: [&str; 6] = [".", "cd", "eval", "export", "pushd", "source"];

    // The names of cmd's own commands cannot be looked up, and a function or a PATH of the script's own hides others.
    if cfg!(windows) || check.run.contains("()") || check.run.contains("PATH=") {
        return None;
    }
    let environment = checkout.environment();
    let is_missing = |program: &String| {
        let mut lookup = environment.shell("command -v -- \"$0\"", checkout.root());
        lookup.arg(program);
        process::output(lookup, Duration::from_secs(20)).is_err()
    };
    let programs = commands_in(&check.run)
        .into_iter()
        .map(|mut command| command.words.remove(0));
    let missing = programs
        .take_while(|program| !MOVE_THE_SEARCH.contains(&program.as_str()))
        .filter(|program| !program.contains(['$', '`', '~']))
        // A file of the project may be built by an earlier part of the check.
        .enumerate()
        .filter(|(position, program)| *position == 0 || !program.contains('/'))
        .map(|(_, program)| program)
        .find(is_missing)?;

    let command = one_line(&mask(&check.run), 200);
    let message = format!(
        "`{command}` needs {}, which is not installed",
        one_line(&missing, 100)
    );
    Some(Diagnosis::problem(
        "Check",
        message,
        "Install it, or change `gate.checks`.",
    ))
}

fn check_state(checkout: &Checkout) -> Vec<Diagnosis> {
    const TOPIC: &str = "State";
    let remedy = "Upgrade codex-peek if the file is newer; otherwise move it away.";
    let unreadable = unreadable_state(checkout);
    let mut found: Vec<_> = unreadable
        .iter()
        .map(|error| Diagnosis::problem(TOPIC, error, remedy))
        .collect();

    let state = checkout.environment().state();
    if state.exists() && tempfile::tempfile_in(state).is_err() {
        let remedy = "Run this outside any sandbox, and check the folder's owner.";
        found.push(Diagnosis::problem(
            TOPIC,
            format!("{} cannot be written", state.display()),
            remedy,
        ));
    } else if is_shared(state) {
        found.push(Diagnosis::warning(
            TOPIC,
            format!("other users can look into {}", state.display()),
            &checkout
                .environment()
                .hints()
                .after("Make it private.", &Hint::Repair),
        ));
    } else if found.is_empty() {
        found.push(Diagnosis::ok(TOPIC, state.display()));
    }
    found
}

/// Why any of the open turns, the history or the link cannot be read.
fn unreadable_state(checkout: &Checkout) -> Vec<Error> {
    let environment = checkout.environment();
    let mut errors = Vec::new();
    for path in files::list(&environment.state_dir().folder(Folder::Turns)).unwrap_or_default() {
        if path.extension().is_some() {
            errors.extend(files::load::<OpenTurn>(&path).err());
        }
    }
    let history = Database::read(environment, |database| {
        database.check()?;
        database.state(checkout)
    });
    errors.extend(history.err());
    errors.extend(Link::load(checkout).err());
    errors
}

fn is_shared(folder: &Path) -> bool {
    #[cfg(unix)]
    return folder
        .metadata()
        .is_ok_and(|metadata| std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077 != 0);
    #[cfg(not(unix))]
    folder.as_os_str().is_empty()
}
