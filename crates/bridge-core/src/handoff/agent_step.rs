//! The agent's step of an attempt: a call for a plan, if that is wanted, and a call for the work.

use std::{ffi::OsString, path::Path};

use codex_peek_contract::secrets::mask;

use super::{
    SkillAudit,
    lane::{AgentOutcome, Assignment},
    pipeline::Plan,
    policy::Watch,
};
use crate::sys::{Environment, Observer, Result, files};

const PLANNING_PROMPT: &str = "Plan the task below: read the code, then answer with the steps and their risks. Change no file yet.";

/// What one call to the agent is named in the evidence folder and in progress messages.
struct Phase {
    prompt_file: &'static str,
    log_name: &'static str,
    activity: &'static str,
}

const PLANNING: Phase = Phase {
    prompt_file: "plan-prompt.md",
    log_name: "plan",
    activity: "planning",
};

const WORKING: Phase = Phase {
    prompt_file: "prompt.md",
    log_name: "harness",
    activity: "working",
};

/// What the calls of one attempt have in common.
pub(super) struct AgentStep<'a> {
    pub environment: &'a Environment,
    pub plan: &'a Plan,
    pub worktree: &'a Path,
    pub artifacts: &'a Path,
    pub skills: &'a SkillAudit,
    pub observer: &'a dyn Observer,
}

impl AgentStep<'_> {
    /// Has the agent plan, if that is wanted, and then do the task.
    pub fn run(&self, watch: &Watch<'_>) -> Result<AgentOutcome> {
        let mut variables = watch.variables();
        variables.push(watch.path());
        if let Some(folder) = &self.skills.staged_root {
            variables.push(("DSH_BUNDLED_SKILL_DIR", folder.into()));
        }

        let task = &self.plan.prompt;
        if !self.plan.plans_first {
            return self.ask(&WORKING, task, &variables);
        }

        let prompt = format!("{PLANNING_PROMPT}\n\n{task}");
        let planned = self.ask(&PLANNING, &prompt, &variables)?;
        if planned.failure.is_some() {
            return Ok(planned);
        }

        let prompt = format!("{task}\n## YOUR PLAN\n\n{}\n", planned.run.answer);
        let mut worked = self.ask(&WORKING, &prompt, &variables)?;

        // The report has one entry for the agent, which must account for both calls.
        worked.run.agent.usage += planned.run.agent.usage;
        worked.run.agent.milliseconds += planned.run.agent.milliseconds;
        if let Some(calls) = &mut worked.calls
            && let Some(planning_calls) = &planned.calls
        {
            calls.push_str(planning_calls);
        }
        Ok(worked)
    }

    /// Saves the prompt as evidence, and runs the agent on it.
    fn ask(
        &self,
        phase: &Phase,
        prompt: &str,
        variables: &[(&'static str, OsString)],
    ) -> Result<AgentOutcome> {
        let prompt_path = self.artifacts.join(phase.prompt_file);
        files::replace(&prompt_path, mask(prompt).as_bytes())?;

        let lane = &self.plan.lane;
        self.observer
            .activity(&format!("{} is {}", lane.name, phase.activity));
        Ok(lane.work(&Assignment {
            environment: self.environment,
            prompt,
            worktree: self.worktree,
            log: &self.artifacts.join(phase.log_name),
            variables,
            skill_patch: self.skills.patch_path.as_deref(),
            observer: self.observer,
        }))
    }
}
