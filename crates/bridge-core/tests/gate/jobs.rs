//! The life of a job, with the test itself as its worker.

use codex_peek_bridge_core::{Bridge, ErrorKind, JobResult, JobState, Project, Question, Task};

use crate::lab::Lab;

fn bridge_and_project(lab: &Lab) -> (Bridge, Project) {
    let bridge = Bridge::new(lab.gate.environment().clone()).with_reviewer(lab.reviewer.clone());
    let project = bridge.project(lab.checkout.root()).unwrap();
    (bridge, project)
}

/// A program that ends at once: these tests, asked only for their list.
fn idle_worker() -> [std::ffi::OsString; 2] {
    [std::env::current_exe().unwrap().into(), "--list".into()]
}

fn question(text: &str) -> Task {
    Task::Ask(Question {
        text: text.into(),
        allow_new: true,
        network: false,
    })
}

#[test]
fn a_job_is_dead_without_its_worker_and_done_once_it_has_a_result() {
    let lab = Lab::on_sqlite();
    let (bridge, project) = bridge_and_project(&lab);
    let job = project.start_job(question("Why?"), &idle_worker()).unwrap();
    assert_eq!(job.state, JobState::Dead);

    lab.reviewer.will_answer([Ok("Because.".into())]);
    bridge.work(&job.id).unwrap();
    // A second worker finds the result, and asks no one.
    bridge.work(&job.id).unwrap();

    let [done] = project.jobs(10).unwrap().try_into().unwrap();
    assert_eq!(done.state, JobState::Done);
    assert!(matches!(done.result, Some(JobResult::Answer(answer)) if answer.answer == "Because."));
}

#[test]
fn a_task_that_cannot_be_done_starts_no_job() {
    let lab = Lab::on_sqlite();
    let (_, project) = bridge_and_project(&lab);
    let error = project
        .start_job(question(" "), &idle_worker())
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert_eq!(project.jobs(10).unwrap(), []);
}

#[test]
fn a_stored_task_has_its_secrets_masked() {
    let lab = Lab::on_sqlite();
    let (_, project) = bridge_and_project(&lab);
    let job = project
        .start_job(
            question("Is postgres://app:s3cret@db/x right?"),
            &idle_worker(),
        )
        .unwrap();
    assert_eq!(job.task, question("Is postgres://app:[masked]@db/x right?"));
}

#[test]
fn a_confined_task_gets_no_network() {
    let asked = Task::Ask(Question {
        text: "Why?".into(),
        allow_new: true,
        network: true,
    });
    assert_eq!(asked.confined(), question("Why?"));
}
