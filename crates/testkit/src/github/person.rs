//! What people do on the web pages. Nothing here checks a permission or counts as a request.

use parking_lot::Mutex;
use shiftwork_core::pull::FeedbackKind;

use super::IssueView;
use super::model::{Event, Fate, Hub, Issue, said};
use super::pulls::{Merge, Thread};

/// Someone at work in one repository. Numbers are those of its issues and pull requests.
pub struct Person<'a> {
    pub(super) hub: &'a Mutex<Hub>,
    pub(super) login: String,
    pub(super) repo: String,
}

impl Person<'_> {
    /// The same person in another repository, given as `owner/name`.
    #[must_use]
    pub fn at(self, repo: &str) -> Self {
        Self { repo: repo.into(), ..self }
    }

    #[track_caller]
    pub(super) fn on<T>(&self, number: u64, act: impl FnOnce(&mut Hub, usize, &str) -> T) -> T {
        let mut hub = self.hub.lock();
        let at = hub.find(&self.repo, number).expect("an issue or a pull request with that number");
        if hub.issues[at].pull.is_some() {
            hub.follow_branches();
        }
        act(&mut hub, at, &self.login)
    }

    pub fn issues(&self) -> Vec<IssueView> {
        let view = |issue: &Issue| IssueView {
            number: issue.number,
            title: issue.title.clone(),
            body: issue.text.body.clone(),
            labels: issue.labels.clone(),
            assignees: issue.assignees.clone(),
            closed: issue.closed.as_ref().map(|(reason, _)| reason.clone()),
            comments: said(&issue.comments),
        };
        let hub = self.hub.lock();
        hub.issues
            .iter()
            .filter(|it| it.repo == self.repo && it.fate == Fate::Here && it.pull.is_none())
            .map(view)
            .collect()
    }

    pub fn define_labels(&self, names: &[&str]) {
        for name in names {
            self.hub.lock().define(&self.repo, name, "ededed", "");
        }
    }

    /// A stranger's labels stand for those that an issue template applies in their name.
    pub fn file(&self, title: &str, body: &str, labels: &[&str]) -> u64 {
        let mut hub = self.hub.lock();
        let at = hub.file(&self.repo, &self.login, title, body);
        labels.iter().for_each(|label| hub.label(at, &self.login, label));
        hub.issues[at].number
    }

    pub fn label(&self, number: u64, name: &str) {
        self.on(number, |hub, at, by| hub.label(at, by, name));
    }

    pub fn unlabel(&self, number: u64, name: &str) {
        self.on(number, |hub, at, by| hub.unlabel(at, by, name));
    }

    pub fn assign(&self, number: u64, login: &str) {
        self.on(number, |hub, at, _| hub.assign(at, login));
    }

    pub fn set_type(&self, number: u64, kind: &str) {
        self.on(number, |hub, at, _| hub.issues[at].kind = Some(kind.into()));
    }

    /// On an issue or a pull request. Gives the comment's id.
    pub fn comment(&self, number: u64, text: &str) -> u64 {
        self.on(number, |hub, at, by| hub.comment(at, by, text).id)
    }

    pub fn edit_comment(&self, id: u64, text: &str) {
        self.hub.lock().edit_comment(id, &self.login, text).expect("a comment with that id");
    }

    pub fn delete_comments(&self, number: u64) {
        self.on(number, |hub, at, _| hub.issues[at].comments.clear());
    }

    /// Replaces the body.
    pub fn edit(&self, number: u64, body: &str) {
        self.on(number, |hub, at, by| hub.edit(at, by, body));
    }

    pub fn rename(&self, number: u64, title: &str) {
        self.on(number, |hub, at, by| {
            hub.issues[at].title = title.into();
            hub.record(at, by, Event::Renamed);
        });
    }

    /// An issue as completed, or a pull request without merging it.
    pub fn close(&self, number: u64) {
        self.close_as(number, "completed");
    }

    /// `reason` is `completed`, `not_planned` or `duplicate`.
    pub fn close_as(&self, number: u64, reason: &str) {
        self.on(number, |hub, at, _| hub.close(at, reason));
    }

    pub fn reopen(&self, number: u64) {
        self.on(number, |hub, at, _| {
            hub.issues[at].closed = None;
            hub.touch(at);
        });
    }

    pub fn delete(&self, number: u64) {
        self.on(number, |hub, at, _| hub.issues[at].fate = Fate::Deleted);
    }

    /// Gives its number in `repo`. Its labels and its links go with it.
    pub fn transfer(&self, number: u64, repo: &str) -> u64 {
        self.on(number, |hub, at, _| {
            let new = hub.issues.len();
            let number = hub.next_number(repo);
            let mut moved = Issue { repo: repo.into(), number, updated: hub.now(), ..hub.issues[at].clone() };
            moved.text.id = hub.text("", "").id;
            hub.issues.push(moved);
            hub.issues[at].fate = Fate::MovedTo(new);
            let links = hub
                .issues
                .iter_mut()
                .flat_map(|it| it.blockers.iter_mut().chain(&mut it.children).chain(&mut it.parent));
            links.filter(|link| **link == at).for_each(|link| *link = new);
            number
        })
    }

    /// Adds a native dependency on the issue `blocker` of `repo`.
    pub fn block(&self, number: u64, repo: &str, blocker: u64) {
        self.on(number, |hub, at, _| assert!(hub.block(at, hub.find(repo, blocker).expect("the blocker"))));
    }

    /// Makes the issue `child` of `repo` a sub-issue.
    pub fn add_child(&self, number: u64, repo: &str, child: u64) {
        self.on(number, |hub, at, _| assert!(hub.adopt(at, hub.find(repo, child).expect("the child"))));
    }

    pub fn link_branch(&self, number: u64, branch: &str) {
        self.on(number, |hub, at, _| hub.issues[at].branches.push(branch.into()));
    }

    /// `Closes #N` in the body links the pull request to that issue.
    pub fn open_pull(&self, title: &str, body: &str, branch: &str, base: &str) -> u64 {
        self.open([title, body, branch, base], None)
    }

    pub fn open_from_fork(&self, body: &str, branch: &str, base: &str) -> u64 {
        self.open(["From a fork", body, branch, base], Some(format!("{}/fork", self.login)))
    }

    /// From a branch of a fork that [was added](super::FakeGitHub::add_fork).
    pub fn open_from(&self, fork: &str, branch: &str, base: &str) -> u64 {
        self.open(["From a fork", "", branch, base], Some(fork.into()))
    }

    fn open(&self, fields: [&str; 4], fork: Option<String>) -> u64 {
        let mut hub = self.hub.lock();
        let at = hub.open_pull(&self.login, fields, fork).expect("a pull request that can be opened");
        hub.issues[at].number
    }

    pub fn review(&self, number: u64, kind: FeedbackKind, text: &str) {
        let state = match kind {
            FeedbackKind::Comment => "COMMENTED",
            FeedbackKind::ChangesRequested => "CHANGES_REQUESTED",
            FeedbackKind::Approval => "APPROVED",
        };
        self.add_review(number, state, text);
    }

    /// Writes a review and does not send it.
    pub fn draft_review(&self, number: u64, text: &str) {
        self.add_review(number, "PENDING", text);
    }

    fn add_review(&self, number: u64, state: &'static str, text: &str) {
        self.on(number, |hub, at, by| _ = hub.review(at, by, state, text));
    }

    /// The requests for changes.
    pub fn dismiss_reviews(&self, number: u64) {
        self.dismiss(number, "CHANGES_REQUESTED");
    }

    pub fn dismiss_approvals(&self, number: u64) {
        self.dismiss(number, "APPROVED");
    }

    fn dismiss(&self, number: u64, state: &str) {
        self.on(number, |hub, at, _| {
            let reviews = hub.pull_mut(at).reviews.iter_mut().filter(|review| review.state == state);
            reviews.for_each(|review| review.dismissed = true);
        });
    }

    pub fn mark_ready(&self, number: u64) {
        self.on(number, |hub, at, _| {
            hub.pull_mut(at).draft = false;
            hub.touch(at);
        });
    }

    /// Starts a thread. Gives the comment's id.
    pub fn comment_on_line(&self, number: u64, path: &str, line: u32, text: &str) -> u64 {
        self.start_thread(number, "COMMENTED", path, line, text)
    }

    /// An approval with no text of its own, which starts a thread.
    pub fn approve_on_line(&self, number: u64, path: &str, line: u32, text: &str) -> u64 {
        self.start_thread(number, "APPROVED", path, line, text)
    }

    fn start_thread(&self, number: u64, state: &'static str, path: &str, line: u32, text: &str) -> u64 {
        self.on(number, |hub, at, by| {
            let thread = hub.pull_mut(at).threads.len();
            hub.pull_mut(at).threads.push(Thread { path: path.into(), line, resolved: false, comments: vec![] });
            hub.comment_inline(at, thread, by, state, text).id
        })
    }

    pub fn reply_in_last_thread(&self, number: u64, text: &str) -> u64 {
        self.on(number, |hub, at, by| {
            let last = hub.pull_mut(at).threads.len() - 1;
            hub.comment_inline(at, last, by, "COMMENTED", text).id
        })
    }

    pub fn resolve_threads(&self, number: u64) {
        self.on(number, |hub, at, _| hub.pull_mut(at).threads.iter_mut().for_each(|thread| thread.resolved = true));
    }

    /// The branch stays.
    pub fn merge(&self, number: u64, method: Merge) {
        self.on(number, |hub, at, by| hub.merge(at, by, method, None));
    }
}
