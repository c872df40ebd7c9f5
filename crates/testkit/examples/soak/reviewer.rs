//! The person who approves everything, and first asks for a change to each task whose number ends in 0. They merge two
//! tasks in three themselves, and leave the rest to the rule.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::Value;
use shiftwork_testkit::gitea::{Project, Who};

/// A child's branch has its parent's commits, which may conflict with their own squash. After this many tries at a
/// rebase, the person squashes.
const TRIES: u32 = 24;

/// Each set holds tasks.
#[derive(Default)]
pub struct Reviewer {
    pub asked: BTreeSet<u64>,
    /// Their pull request was seen on the branch of another.
    pub stacked: BTreeSet<u64>,
    approved_heads: BTreeSet<String>,
    tries: BTreeMap<u64, u32>,
}

pub fn task_of(pull: &Value) -> Option<u64> {
    pull["head"]["label"].as_str()?.strip_prefix("task/gh-")?.parse().ok()
}

impl Reviewer {
    pub fn work(mut self, project: &Project, over: &AtomicBool) -> Self {
        while !over.load(Ordering::Relaxed) {
            for pull in project.get("/pulls?state=open&sort=oldest").as_array().expect("a list") {
                self.look_at(project, pull);
            }
            std::thread::sleep(Duration::from_secs(5));
        }
        self
    }

    fn look_at(&mut self, project: &Project, pull: &Value) {
        let number = pull["number"].as_u64().expect("a number");
        let task = task_of(pull).expect("a task");
        if pull["base"]["ref"] != "main" {
            self.stacked.insert(task);
        }
        if task.is_multiple_of(10) && self.asked.insert(task) {
            project.comment(Who::Colleague, number, "Once more, please.");
        } else if task.is_multiple_of(10) && project.comments(number).len() < 2 {
        } else if !task.is_multiple_of(3) && pull["draft"] == false {
            let tries = self.tries.entry(task).or_default();
            *tries += 1;
            let style = ["squash", "merge", "rebase"][task as usize / 3 % 3];
            project.try_merge(number, if style == "rebase" && *tries > TRIES { "squash" } else { style });
        } else if self.approved_heads.insert(pull["head"]["sha"].to_string()) {
            project.try_approve(number);
        }
    }
}
