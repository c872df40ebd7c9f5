//! What an agent is told when it asks for permission.

use std::path::Path;

use shiftwork_core::job::Job;
use shiftwork_core::rules::permissions::{Action, Answer, answer};

const ALL: [Answer; 3] = [Answer::AllowAlways, Answer::RefuseOnce, Answer::AllowOnce];

fn change(paths: &[&str]) -> Action {
    Action::Change(paths.iter().map(Into::into).collect())
}

#[test]
fn a_job_that_only_reads_may_change_nothing_but_its_runs_folder() {
    let rows = [
        (change(&["/run/result.json"]), true),
        (Action::Other, true),
        (change(&["/tree/a.rs"]), false),
        (change(&["/run/result.json", "/tree/a.rs"]), false),
        (change(&["/run/../tree/a.rs"]), false),
        (change(&["/runs/a"]), false),
        (change(&["result.json"]), false),
        (change(&[]), false),
        (Action::SwitchMode, false),
    ];
    for job in Job::ALL {
        for (action, is_harmless) in &rows {
            let expected = if job.writes() || *is_harmless { Answer::AllowOnce } else { Answer::RefuseOnce };
            assert_eq!(answer(job, action, Path::new("/run"), &ALL), Some(expected), "{job}: {action:?}");
        }
    }
}

#[test]
fn only_a_job_that_writes_allows_for_good_and_only_when_it_must() {
    let given = |job, offered: &[Answer]| answer(job, &Action::Other, Path::new("/run"), offered);
    assert_eq!(given(Job::Implement, &ALL[..2]), Some(Answer::AllowAlways));
    assert_eq!(given(Job::SelfReview, &ALL[..2]), Some(Answer::RefuseOnce));
    assert_eq!(given(Job::SelfReview, &ALL[..1]), None);
}
