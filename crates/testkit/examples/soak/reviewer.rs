//! The person who merges everything, and first asks for a change to each task whose number ends in 0.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::Value;
use shiftwork_testkit::gitea::{Project, Who};

#[derive(Default)]
pub struct Reviewer {
    /// The tasks.
    pub asked: BTreeSet<u64>,
}

pub fn task_of(pull: &Value) -> Option<u64> {
    pull["head"]["label"].as_str()?.strip_prefix("task/gh-")?.parse().ok()
}

impl Reviewer {
    pub fn work(mut self, project: &Project, over: &AtomicBool) -> Self {
        while !over.load(Ordering::Relaxed) {
            for pull in project.get("/pulls?state=open&sort=oldest").as_array().expect("a list") {
                let number = pull["number"].as_u64().expect("a number");
                let task = task_of(pull).expect("a task");
                if task.is_multiple_of(10) && self.asked.insert(task) {
                    project.comment(Who::Colleague, number, "Once more, please.");
                } else if !task.is_multiple_of(10) || project.comments(number).len() > 1 {
                    project.try_merge(number, ["squash", "merge", "rebase"][task as usize % 3]);
                }
            }
            std::thread::sleep(Duration::from_secs(5));
        }
        self
    }
}
