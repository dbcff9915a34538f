//! What a job can do.

use codex_peek_contract::{secrets::mask, text::one_line};
use serde::{Deserialize, Serialize};

use crate::{
    app::{Answer, Project, Question},
    gate::{ReviewOptions, ReviewResult, TurnReview},
    sys::{Observer, Result},
};

/// How much of a task's text its title shows.
const TITLE_LIMIT: usize = 60;

/// What a job does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Task {
    /// [`Project::ask`].
    Ask(Question),
    /// [`Project::review`].
    Review(ReviewOptions),
    /// The gate's review of a turn that has not waited for it.
    Turn(TurnReview),
    /// [`Project::delegate_all`].
    #[cfg(feature = "handoff")]
    Delegate(crate::handoff::Batch),
    /// [`Project::panel`].
    #[cfg(feature = "panel")]
    Panel(crate::panel::Agenda),
    /// [`Project::peer`].
    #[cfg(feature = "panel")]
    Peer(crate::panel::Talk),
}

/// How a job ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum JobResult {
    /// The question was answered.
    Answer(Answer),
    /// The review came to an outcome.
    Review(ReviewResult),
    /// Each task came to an end.
    #[cfg(feature = "handoff")]
    Delegated(Vec<crate::handoff::Delegated>),
    /// The panel has finished.
    #[cfg(feature = "panel")]
    Panel(crate::panel::PanelResult),
    /// The peers have talked.
    #[cfg(feature = "panel")]
    Dialogue(crate::panel::Dialogue),
    /// It was refused, for this reason.
    Refused(String),
    /// It could not be done, for this reason.
    Failed(String),
    /// It was cancelled.
    Cancelled,
}

impl Task {
    /// The task as an agent in a sandbox may ask for it. It runs outside that sandbox, so it loses all that would let
    /// the agent use the network, run a command or read a file of its choice there.
    #[must_use]
    pub fn confined(mut self) -> Self {
        match &mut self {
            Self::Ask(question) => question.network = false,
            Self::Review(options) => options.contract = None,
            Self::Turn(_) => {}
            #[cfg(feature = "handoff")]
            Self::Delegate(batch) => {
                for task in &mut batch.tasks {
                    task.checks.clear();
                    task.skills.clear();
                }
            }
            #[cfg(feature = "panel")]
            Self::Panel(_) | Self::Peer(_) => {}
        }
        self
    }

    /// Masks the secrets in the task's texts, so that it can be stored or sent to another machine.
    pub(super) fn mask_secrets(&mut self) {
        for text in self.texts_mut() {
            *text = mask(text).into_owned();
        }
    }

    /// Every piece of free text in the task.
    fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Ask(question) => vec![&mut question.text],
            Self::Review(options) => vec![&mut options.notes],
            Self::Turn(order) => vec![&mut order.message],
            #[cfg(feature = "handoff")]
            Self::Delegate(batch) => batch
                .tasks
                .iter_mut()
                .flat_map(|task| task.brief.texts())
                .collect(),
            #[cfg(feature = "panel")]
            Self::Panel(agenda) => {
                let mut texts = Vec::new();
                for criterion in &mut agenda.criteria {
                    texts.push(&mut criterion.name);
                }
                texts.extend(&mut agenda.options);
                texts.extend(&mut agenda.viewpoints);
                texts.push(&mut agenda.text);
                texts
            }
            #[cfg(feature = "panel")]
            Self::Peer(talk) => vec![&mut talk.text],
        }
    }

    /// The task in a few words.
    pub fn title(&self) -> String {
        match self {
            Self::Ask(question) => format!("ask: {}", one_line(&question.text, TITLE_LIMIT)),
            Self::Review(ReviewOptions {
                base: Some(base), ..
            }) => format!("review since {}", one_line(base, TITLE_LIMIT)),
            Self::Review(_) => "review".into(),
            Self::Turn(_) => "review of a turn".into(),
            #[cfg(feature = "panel")]
            Self::Panel(agenda) => format!("panel: {}", one_line(&agenda.text, TITLE_LIMIT))
                .trim_end_matches([':', ' '])
                .into(),
            #[cfg(feature = "panel")]
            Self::Peer(talk) => format!("peer: {}", one_line(&talk.text, TITLE_LIMIT)),
            #[cfg(feature = "handoff")]
            Self::Delegate(batch) => {
                let first_task = batch.tasks.first().map_or("", |task| &task.brief.task);
                format!("delegate: {}", one_line(first_task, TITLE_LIMIT))
            }
        }
    }
}

impl Project {
    /// Does `task` here and now.
    pub fn perform(&self, task: &Task, observer: &dyn Observer) -> Result<JobResult> {
        match task {
            Task::Ask(question) => self.ask(question, observer).map(JobResult::Answer),
            Task::Review(options) => self.review(options, observer).map(JobResult::Review),
            Task::Turn(order) => {
                let result = self
                    .bridge
                    .gate()
                    .review_turn(&self.checkout, order, observer)?;
                Ok(JobResult::Review(result))
            }
            #[cfg(feature = "handoff")]
            Task::Delegate(batch) => self.delegate_all(batch, observer).map(JobResult::Delegated),
            #[cfg(feature = "panel")]
            Task::Panel(agenda) => self.panel(agenda, observer).map(JobResult::Panel),
            #[cfg(feature = "panel")]
            Task::Peer(talk) => self.peer(talk, observer).map(JobResult::Dialogue),
        }
    }

    /// Refuses a task that `perform` would refuse, so that no worker is started for it.
    pub(super) fn check_task(&self, task: &Task) -> Result<()> {
        match task {
            Task::Ask(question) => self.check_question(question).map(drop),
            Task::Review(options) => self
                .bridge
                .gate()
                .check_review(&self.checkout, options)
                .map(drop),
            Task::Turn(_) => Ok(()),
            #[cfg(feature = "handoff")]
            Task::Delegate(batch) => self.handoff().prepare_all(batch).map(drop),
            #[cfg(feature = "panel")]
            Task::Panel(agenda) => self.panels().check_agenda(agenda).map(drop),
            #[cfg(feature = "panel")]
            Task::Peer(talk) => self.panels().check_talk(talk).map(drop),
        }
    }
}
