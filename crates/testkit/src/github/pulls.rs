//! Pull requests, as they follow the bare repository.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::model::{Hub, Moment, Text};
use crate::bare::Relation;

static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#([0-9]{1,9})").expect("a valid pattern")
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Merge {
    Commit,
    Squash,
    Rebase,
}

#[derive(Clone)]
pub(super) struct Pull {
    pub branch: String,
    pub base: String,
    pub head: String,
    pub pushed: Moment,
    /// The repository that the branch is in, if it is another.
    pub fork: Option<String>,
    pub relation: Relation,
    pub reviews: Vec<Review>,
    pub threads: Vec<Thread>,
    pub review_requests: Vec<String>,
    pub queued: bool,
    pub draft: bool,
    pub merged_by: Option<String>,
    pub merge_commit: Option<String>,
}

#[derive(Clone)]
pub(super) struct Review {
    /// As it was sent.
    pub state: &'static str,
    pub dismissed: bool,
    pub commit: String,
    pub text: Text,
    /// The ids of the inline comments that were sent with it.
    pub comments: Vec<u64>,
}

#[derive(Clone)]
pub(super) struct Thread {
    pub path: String,
    pub line: u32,
    pub resolved: bool,
    pub comments: Vec<Text>,
}

impl Hub {
    #[track_caller]
    pub fn pull_mut(&mut self, at: usize) -> &mut Pull {
        self.issues[at].pull.as_mut().expect("a pull request, not an issue")
    }

    /// An open pull request follows its branch. It is closed when that goes, and merged when the base takes it in.
    pub fn follow_branches(&mut self) {
        let has_commits = |pull: &Pull| pull.fork.as_ref().is_none_or(|fork| self.forks.contains_key(fork));
        let follows =
            |at: &usize| self.issues[*at].closed.is_none() && self.issues[*at].pull.as_ref().is_some_and(has_commits);
        let open: Vec<_> = (0..self.issues.len()).filter(follows).collect();
        let branches = if open.is_empty() { return } else { self.git.branches() };
        for at in open {
            let Pull { fork, branch, .. } = self.pull_mut(at).clone();
            let tip = match fork {
                Some(fork) => self.git.take_from(&self.forks[&fork], &branch),
                None => branches.get(&branch).cloned(),
            };
            let pull = self.pull_mut(at);
            let (Some(head), Some(base)) = (&tip, branches.get(&pull.base)) else {
                self.close(at, "closed");
                continue;
            };
            if pull.head != *head {
                pull.head = head.clone();
                pull.queued = false;
                self.pull_mut(at).pushed = self.touch(at);
            }
            self.pull_mut(at).relation = self.git.relation(head, base);
            if self.pull_mut(at).relation.contained {
                self.pull_mut(at).merge_commit = Some(base.clone());
                self.close(at, "merged");
            }
        }
    }

    /// The error is GitHub's reason for a 422.
    pub fn open_pull(
        &mut self,
        by: &str,
        [title, body, branch, base]: [&str; 4],
        fork: Option<String>,
    ) -> Result<usize, String> {
        let branches = self.git.branches();
        let base_tip = branches.get(base).ok_or("base is invalid")?;
        let head = match fork.as_ref().map(|fork| self.forks.get(fork)) {
            Some(Some(fork)) => self.git.take_from(fork, branch),
            Some(None) => Some(base_tip.clone()),
            None => branches.get(branch).cloned(),
        };
        let head = &head.ok_or("head is invalid")?;
        let mut open =
            self.issues.iter().filter(|issue| issue.closed.is_none()).filter_map(|issue| issue.pull.as_ref());
        if open.any(|pull| pull.branch == branch && pull.base == base && pull.fork == fork) {
            return Err(format!("A pull request already exists for {branch}."));
        }
        let relation = self.git.relation(head, base_tip);
        if relation.contained && fork.is_none() {
            return Err(format!("No commits between {base} and {branch}"));
        }
        let at = self.file(&self.home.clone(), by, title, body);
        let [branch, base, head] = [branch, base, head].map(String::from);
        let pushed = self.issues[at].updated;
        self.issues[at].pull = Some(Pull {
            branch,
            base,
            head,
            pushed,
            fork,
            relation,
            reviews: vec![],
            threads: vec![],
            review_requests: vec![],
            queued: false,
            draft: false,
            merged_by: None,
            merge_commit: None,
        });
        for issue in self.closed_by(body) {
            self.issues[issue].linked_pulls.push(at);
        }
        Ok(at)
    }

    fn closed_by(&self, text: &str) -> Vec<usize> {
        CLOSING.captures_iter(text).filter_map(|found| self.find(&self.home, found[1].parse().ok()?)).collect()
    }

    pub fn review(&mut self, at: usize, by: &str, state: &'static str, body: &str) -> &mut Review {
        let text = self.text(by, body);
        self.touch(at);
        let pull = self.pull_mut(at);
        pull.reviews.push(Review { state, dismissed: false, commit: pull.head.clone(), text, comments: vec![] });
        pull.reviews.last_mut().expect("a review")
    }

    /// Each writer's last approval or request for changes counts, unless it was dismissed.
    pub fn review_decision(&self, pull: &Pull) -> Option<&'static str> {
        let verdicts = pull.reviews.iter().filter(|review| {
            matches!(review.state, "APPROVED" | "CHANGES_REQUESTED") && self.may_push(&review.text.author, &self.home)
        });
        let last: HashMap<_, _> = verdicts.map(|review| (&review.text.author, review)).collect();
        let count = |state| last.values().filter(|review| review.state == state && !review.dismissed).count();
        match self.settings.required_approvals {
            _ if count("CHANGES_REQUESTED") > 0 => Some("CHANGES_REQUESTED"),
            0 => None,
            required if count("APPROVED") < required => Some("REVIEW_REQUIRED"),
            _ => Some("APPROVED"),
        }
    }

    /// The base's protection demands a check or an approval that it lacks.
    pub fn is_blocked(&self, pull: &Pull) -> bool {
        self.lacks_required_check(&pull.head)
            || (self.settings.required_approvals > 0 && self.review_decision(pull) != Some("APPROVED"))
    }

    /// Each inline comment comes wrapped in a review with no text, here one with this `state`.
    pub fn comment_inline(&mut self, at: usize, thread: usize, by: &str, state: &'static str, body: &str) -> Text {
        self.review(at, by, state, "");
        let text = self.text(by, body);
        self.pull_mut(at).reviews.last_mut().expect("a review").comments.push(text.id);
        self.pull_mut(at).threads[thread].comments.push(text.clone());
        self.touch(at);
        text
    }

    /// Closing keywords in the body or a commit close their issues, if the base is the default branch.
    pub fn merge(&mut self, at: usize, by: &str, method: Merge, message: Option<&str>) {
        self.follow_branches();
        assert!(self.issues[at].closed.is_none(), "only an open pull request can be merged");
        let Pull { base, head, relation, .. } = self.pull_mut(at).clone();
        let tree = relation.merged_tree.expect("a pull request with conflicts cannot be merged");
        let base_tip = self.git.branches()[&base].clone();
        let messages = self.git.must(&["log", "--format=%B", &format!("{base_tip}..{head}")]);
        // A rebase is shortened to one commit.
        let parents = if method == Merge::Commit { vec![&*base_tip, &*head] } else { vec![&*base_tip] };
        let usual = format!("{} (#{})", self.issues[at].title, self.issues[at].number);
        let message = message.unwrap_or(&usual).trim_end();
        self.pull_mut(at).merge_commit = Some(self.git.commit(&base, &tree, &parents, message));
        self.close(at, "merged");
        self.pull_mut(at).merged_by = Some(by.into());
        if base == self.git.default_branch() {
            for issue in self.closed_by(&format!("{}\n{messages}\n{message}", self.issues[at].text.body)) {
                self.close(issue, "completed");
            }
        }
    }
}
