//! Whether the gate can work, found out without a model call.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use codex_peek_contract::{Billing, Contract, Mode, ReviewerKind, secrets::mask, text::one_line};
use codex_peek_hook_protocol::{EventKind, Host};
use codex_peek_installer::{Entry, EntryState};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::Value;

use super::{Setup, SetupOptions};
use crate::{
    Call, Project,
    agent::{Access, Claude, Sandbox, variable},
    environment::{CLAUDE_KEYS, CODEX_KEYS, read_toml},
    error::Result,
    files,
    gate::OpenTurn,
    process::Process,
};

const FIX: &str = "Run `codex-peek doctor --fix`.";

/// How one thing stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// As it should.
    Ok,
    /// Worth knowing. The gate still works.
    Warning,
    /// The gate cannot work like this.
    Problem,
}

/// One thing that was looked at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// How it stands.
    pub health: Health,
    /// What it is about.
    pub topic: String,
    /// What was found.
    pub message: String,
    /// What to do, unless all is well.
    pub remedy: Option<String>,
}

#[derive(Default)]
struct Findings(Vec<Diagnosis>);

impl Findings {
    fn add(&mut self, health: Health, topic: impl ToString, message: impl ToString, remedy: &str) {
        let remedy = (health != Health::Ok).then(|| remedy.to_owned());
        self.0.push(Diagnosis {
            health,
            topic: topic.to_string(),
            message: message.to_string(),
            remedy,
        });
    }

    fn ok(&mut self, topic: impl ToString, message: impl ToString) {
        self.add(Health::Ok, topic, message, "");
    }
}

impl Setup {
    /// Looks at the hosts, their hooks, the reviewer's login and our state, for work in `project` from `cwd`.
    pub fn diagnose(&self, project: &Project, cwd: &Path) -> Vec<Diagnosis> {
        let mut findings = Findings::default();
        if let Err(error) = self.check_hooks(&mut findings) {
            findings.add(
                Health::Problem,
                "Hooks",
                error,
                "Mend that file, then run `codex-peek setup`.",
            );
        }
        self.check_project_overrides(project, cwd, &mut findings);
        match project.contract() {
            Ok(contract) => {
                let health = if contract.verify == Mode::Off {
                    Health::Warning
                } else {
                    Health::Ok
                };
                findings.add(
                    health,
                    "Gate",
                    format!("{} in {}", contract.verify, project.root().display()),
                    "Run `codex-peek on`.",
                );
                self.check_reviewers(&contract, project.root(), &mut findings);
            }
            Err(error) => findings.add(
                Health::Problem,
                "Contract",
                error,
                "Mend it with `codex-peek config edit`.",
            ),
        }
        self.check_state(project, &mut findings);
        findings.0
    }

    /// Puts back our own entries as `setup` made them, and makes the state private. Returns what it did.
    pub fn repair(&self) -> Result<Vec<String>> {
        let mut done = Vec::new();
        if let Some(choices) = files::load::<SetupOptions>(&self.bridge.choices_path())? {
            done.extend(
                self.install(choices)?
                    .into_iter()
                    .map(|change| format!("Repaired our entries in {}", change.path)),
            );
        }
        #[cfg(unix)]
        if is_shared(self.bridge.state()) {
            fs_err::set_permissions(
                self.bridge.state(),
                std::os::unix::fs::PermissionsExt::from_mode(0o700),
            )?;
            done.push(format!("Made {} private", self.bridge.state().display()));
        }
        Ok(done)
    }

    fn check_hooks(&self, findings: &mut Findings) -> Result<()> {
        if self.hosts.is_empty() {
            findings.add(
                Health::Problem,
                "Hosts",
                "neither Claude Code nor Codex was found",
                "Install one, or set CLAUDE_BIN or CODEX_BIN.",
            );
        }
        let choices = files::load::<SetupOptions>(&self.bridge.choices_path())?;
        let entries = self
            .installer(choices.unwrap_or_default())?
            .status()?
            .entries;
        for found in &self.hosts {
            let (host, oldest) = (
                found.host,
                EventKind::Stop
                    .since(found.host)
                    .unwrap_or(codex_peek_hook_protocol::Version::new(0, 0, 0)),
            );
            match (&found.program, found.version) {
                (Some(_), Some(version)) if version < oldest => {
                    findings.add(
                        Health::Problem,
                        host,
                        format!("version {version} is older than {oldest}, so it gets no hooks"),
                        "Upgrade it.",
                    );
                    continue;
                }
                (Some(program), Some(version)) => {
                    findings.ok(host, format!("{version} at {}", program.display()))
                }
                (Some(program), None) => findings.add(
                    Health::Warning,
                    host,
                    format!("{} gives no version", program.display()),
                    "Reinstall it.",
                ),
                (None, _) => findings.ok(host, "has settings here, but no program on PATH"),
            }
            self.report_entries(
                host,
                &Vec::from_iter(entries.iter().filter(|entry| entry.host == host)),
                choices,
                findings,
            );
        }
        if !self.node_tool_hooks()?.is_empty() {
            findings.add(
                Health::Warning,
                "Hooks",
                "those of Codex Peek for Node run too",
                "Run `codex-peek setup` to replace them.",
            );
        }
        Ok(())
    }

    fn report_entries(
        &self,
        host: Host,
        entries: &[&Entry],
        choices: Option<SetupOptions>,
        findings: &mut Findings,
    ) {
        let topic = format!("{host} hooks");
        let faults: std::collections::BTreeSet<_> = entries
            .iter()
            .map(|entry| entry.state)
            .filter(|state| !matches!(state, EntryState::Installed | EntryState::Taken))
            .collect();
        for &state in &faults {
            let affected: Vec<_> = entries
                .iter()
                .filter(|entry| entry.state == state)
                .collect();
            let remedy = match (state, choices) {
                (EntryState::Disabled, _) if host == Host::Codex => {
                    "Remove `hooks = false` under `[features]`, or `enabled = false` under `[hooks.state]`, in its config.toml."
                }
                (EntryState::Disabled, _) => "Remove `disableAllHooks` from its settings.",
                (_, None) => "Run `codex-peek setup`.",
                (
                    EntryState::Untrusted | EntryState::Modified,
                    Some(SetupOptions { trust: false, .. }),
                ) => "Start `codex` and trust them, or run `codex-peek setup`.",
                _ => FIX,
            };
            let names = affected
                .iter()
                .map(|entry| entry.what.trim_end_matches(" hook"))
                .collect::<Vec<_>>()
                .join(", ");
            findings.add(
                Health::Problem,
                &topic,
                format!("{state}: {names} ({})", affected[0].file),
                remedy,
            );
        }
        let fired = entries.iter().filter_map(|entry| {
            let event = entry.what.strip_suffix(" hook")?;
            let time = Timestamp::try_from(
                self.bridge
                    .fired_marker(host, event)
                    .metadata()
                    .ok()?
                    .modified()
                    .ok()?,
            )
            .ok()?;
            let age =
                SignedDuration::from_secs(self.bridge.now().duration_since(time).as_secs().max(0));
            Some(format!("{event} {age:#} ago"))
        });
        let fired = Some(fired.collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty());
        if faults.is_empty() {
            let state = if host == Host::Codex {
                "installed and trusted"
            } else {
                "installed"
            };
            findings.ok(
                topic,
                format!(
                    "{state}; {}",
                    fired.map_or("none has fired yet".into(), |list| format!(
                        "last fired: {list}"
                    ))
                ),
            );
        }
    }

    fn check_project_overrides(&self, project: &Project, cwd: &Path, findings: &mut Findings) {
        let config = self.bridge.environment().codex_config();
        for folder in cwd.ancestors().take_while(|folder| {
            folder.starts_with(project.root()) && *folder != self.bridge.environment().home
        }) {
            let disables = |path: &Path| {
                let text = std::fs::read_to_string(path).unwrap_or_default();
                serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).ok()?["disableAllHooks"].as_bool()
            };
            let mut settings = ["settings.local.json", "settings.json"]
                .map(|name| folder.join(".claude").join(name))
                .into_iter();
            if let Some((path, true)) =
                settings.find_map(|path| disables(&path).map(|off| (path, off)))
            {
                findings.add(
                    Health::Problem,
                    "Claude Code hooks",
                    format!("disabled by {}", path.display()),
                    "Remove `disableAllHooks` there.",
                );
            }
            let path = folder.join(".codex/config.toml");
            if read_toml(&path)
                .get("features")
                .and_then(|features| features.get("hooks")?.as_bool())
                == Some(false)
            {
                let trust = |folder: &Path| {
                    config
                        .get("projects")?
                        .get(folder.to_str()?)?
                        .get("trust_level")?
                        .as_str()
                };
                let is_trusted = folder.ancestors().find_map(trust) == Some("trusted");
                let (health, when) = if is_trusted {
                    (Health::Problem, "")
                } else {
                    (Health::Warning, ", once you trust this project")
                };
                findings.add(
                    health,
                    "Codex hooks",
                    format!("disabled by {}{when}", path.display()),
                    "Remove `hooks = false` there.",
                );
            }
        }
    }

    fn check_reviewers(&self, contract: &Contract, root: &Path, findings: &mut Findings) {
        match (&contract.reviewer.agent[..], &contract.gate.checks[..]) {
            ([], []) => findings.add(
                Health::Problem,
                "Reviewer",
                "none, and no checks",
                "Set `gate.checks` or `reviewer.agent`.",
            ),
            ([], _) => findings.ok("Reviewer", "none: the checks alone decide"),
            (members, _) => ReviewerKind::ALL
                .into_iter()
                .filter(|agent| members.iter().any(|member| member.agent == *agent))
                .for_each(|agent| self.check_reviewer(agent, contract, root, findings)),
        }
    }

    fn check_reviewer(
        &self,
        agent: ReviewerKind,
        contract: &Contract,
        root: &Path,
        findings: &mut Findings,
    ) {
        let environment = self.bridge.environment();
        let (name, config) = (&agent.to_string(), environment.codex_config());
        let mut command = match environment.agent(agent, root) {
            Ok(command) => command,
            Err(error) => {
                return findings.add(
                    Health::Problem,
                    "Reviewer",
                    format!("{name} {error}"),
                    &format!("{}.", error.remedy(name)),
                );
            }
        };
        let member = agent.into();
        let call = Call {
            deadline: Instant::now() + Duration::from_secs(20),
            ..Call::to(&member, &contract.reviewer, root, &())
        };
        let prepared = match agent {
            ReviewerKind::Codex => Sandbox::choose(environment, &call)
                .map(|sandbox| report_sandbox(&sandbox, findings)),
            ReviewerKind::Claude => Claude(environment)
                .with_settings(&call, Access::Read)
                .map(|real| command = real),
            _ => Ok(()),
        };
        if let Err(error) = prepared {
            return findings.add(
                Health::Problem,
                "Reviewer",
                format!("{name} {error}"),
                &format!("{}.", error.remedy(name)),
            );
        }
        let (keys, arguments): (&[&str], _) = match agent {
            ReviewerKind::Codex => (&CODEX_KEYS, ["login", "status"]),
            ReviewerKind::Claude => (&CLAUDE_KEYS, ["auth", "status"]),
            _ => {
                return findings.ok(
                    "Reviewer",
                    format!("{name}, which has no command that shows its login"),
                );
            }
        };
        // With a provider of the user's own, `codex login status` fails although all is well.
        if let Some(provider) = config
            .get("model_provider")
            .and_then(|item| item.as_str())
            .filter(|name| agent == ReviewerKind::Codex && *name != "openai")
        {
            let key = config
                .get("model_providers")
                .and_then(|all| all.get(provider)?.get("env_key")?.as_str());
            return match key.filter(|key| environment.get(key).is_none()) {
                Some(key) => findings.add(
                    Health::Problem,
                    "Reviewer",
                    format!("codex needs {key} for the provider {provider}"),
                    "Set that variable.",
                ),
                None => findings.ok(
                    "Reviewer",
                    format!("codex, billed by the provider {provider}"),
                ),
            };
        }
        let key = keys.iter().find(|key| variable(&command, key).is_some());
        if let Some(key) = key.filter(|_| {
            agent == ReviewerKind::Claude && variable(&command, "ANTHROPIC_BASE_URL").is_some()
        }) {
            return findings.ok(
                "Reviewer",
                format!("{name}, through ANTHROPIC_BASE_URL with the key in {key}"),
            );
        }
        if let Some(key) = key.filter(|_| contract.reviewer.billing == Billing::Auto) {
            let remedy = "To use your subscription instead, run `codex-peek config set reviewer.billing login`.";
            return findings.add(
                Health::Warning,
                "Reviewer",
                format!("{name}, billed to the API key in {key}"),
                remedy,
            );
        }
        keys.iter().for_each(|key| _ = command.env_remove(key));
        command.args(arguments);
        match Process::new(command, Instant::now() + Duration::from_secs(20)).run() {
            Ok(finished) if finished.exit.is_success() => {
                let status: Value = serde_json::from_str(&finished.tail).unwrap_or_default();
                let account = status["subscriptionType"]
                    .as_str()
                    .or(status["authMethod"].as_str())
                    .map(|kind| format!("logged in ({kind})"));
                // After a dash Codex shows part of the key.
                let said = finished
                    .tail
                    .lines()
                    .last()
                    .unwrap_or_default()
                    .split(" - ")
                    .next()
                    .unwrap_or_default();
                findings.ok(
                    "Reviewer",
                    format!(
                        "{name}: {}",
                        one_line(&mask(account.as_deref().unwrap_or(said)), 200)
                    ),
                );
            }
            _ => findings.add(
                Health::Problem,
                "Reviewer",
                format!("{name} is not logged in"),
                &format!("{}.", crate::AgentError::Login(String::new()).remedy(name)),
            ),
        }
    }

    fn check_state(&self, project: &Project, findings: &mut Findings) {
        let state = self.bridge.state();
        let turns = files::list(&state.join("turns"))
            .unwrap_or_default()
            .into_iter()
            .filter(|path| path.extension().is_some());
        let mut faults: Vec<_> = turns
            .filter_map(|path| files::load::<OpenTurn>(&path).err())
            .collect();
        faults.extend(
            self.bridge
                .read(|store| store.check().and_then(|()| store.books(project).map(drop)))
                .err(),
        );
        faults.extend(project.link().err());
        for fault in &faults {
            findings.add(
                Health::Problem,
                "State",
                fault,
                "Upgrade codex-peek if the file is newer; otherwise move it away.",
            );
        }
        if state.exists() && tempfile::tempfile_in(state).is_err() {
            findings.add(
                Health::Problem,
                "State",
                format!("{} cannot be written", state.display()),
                "Run this outside any sandbox, and check the folder's owner.",
            );
        } else if is_shared(state) {
            findings.add(
                Health::Warning,
                "State",
                format!("other users can look into {}", state.display()),
                FIX,
            );
        } else if faults.is_empty() {
            findings.ok("State", state.display());
        }
    }
}

fn report_sandbox(sandbox: &Sandbox, findings: &mut Findings) {
    if !sandbox.is_complete {
        let message = "codex cannot be kept from every secret file here";
        findings.add(
            Health::Warning,
            "Reviewer",
            message,
            "Codex 0.177 can be kept from 64 files, and 0.144 from one.",
        );
    }
}

fn is_shared(folder: &Path) -> bool {
    #[cfg(unix)]
    return folder
        .metadata()
        .is_ok_and(|metadata| std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077 != 0);
    #[cfg(not(unix))]
    folder.as_os_str().is_empty()
}
