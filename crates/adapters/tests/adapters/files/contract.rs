use std::cell::Cell;

use shiftwork_adapters::files::FilesTracker;
use shiftwork_core::ports::Tracker;
use shiftwork_core::role::Role;
use shiftwork_lease::ItemId;
use shiftwork_testkit::contract::TrackerFixture;

use super::{Project, backlog, id, tracker};

struct Fixture {
    project: Project,
    tracker: FilesTracker,
    filed: Cell<usize>,
    is_backlog: bool,
}

impl Fixture {
    fn new() -> Self {
        let project = Project::new();
        Self { tracker: tracker(&project), project, filed: Cell::new(0), is_backlog: false }
    }

    fn of_backlog() -> Self {
        let (project, tracker) = backlog::with_config("statuses: [To Do, In Progress, Done, Cancelled]", &[]);
        Self { project, tracker, filed: Cell::new(500), is_backlog: true }
    }

    fn status(&self, role: &Role) -> &'static str {
        match role {
            Role::Ready if self.is_backlog => "To Do",
            Role::Claimed => "in-progress",
            Role::Closed => "done",
            Role::Dropped => "closed/not-planned",
            _ => role.as_str(),
        }
    }

    fn draft(&self, title: &str, body: &str, role: &Role) -> (ItemId, String, String) {
        let number = self.filed.replace(self.filed.get() + 100);
        let status = self.status(role);
        if self.is_backlog {
            let text = format!("---\nid: TASK-{number}\ntitle: {title:?}\nstatus: {status}\n---\n\n{body}\n");
            return (id(&format!("TASK-{number}")), format!("backlog/tasks/task-{number} - Filed.md"), text);
        }
        let id = id(&format!("F-{number}"));
        (id.clone(), format!("tasks/{id}.md"), format!("---\nstatus: {status}\n---\n# {title}\n\n{body}\n"))
    }

    fn change_line(&self, id: &ItemId, start: &str, to: &str) {
        let path = self.tracker.get(id).unwrap().unwrap().location;
        let text = self.project.on_base(&path);
        let lines: Vec<_> = text.lines().map(|line| if line.starts_with(start) { to } else { line }).collect();
        self.project.push("main", &[(&path, lines.join("\n"))]);
    }
}

impl TrackerFixture for Fixture {
    fn tracker(&self) -> &dyn Tracker {
        &self.tracker
    }

    fn file(&self, title: &str, body: &str, role: &Role) -> ItemId {
        let (id, path, text) = self.draft(title, body, role);
        self.project.push("main", &[(&path, text)]);
        id
    }

    fn file_many(&self, count: usize) -> Vec<ItemId> {
        let drafts: Vec<_> = (0..count).map(|_| self.draft("One of many", "", &Role::Ready)).collect();
        self.project.push("main", &drafts.iter().map(|(_, path, text)| (path.as_str(), text)).collect::<Vec<_>>());
        drafts.into_iter().map(|(id, ..)| id).collect()
    }

    fn give_role(&self, id: &ItemId, role: &Role) {
        self.change_line(id, "status:", &format!("status: {}", self.status(role)));
    }

    fn edit(&self, id: &ItemId, body: &str) {
        self.change_line(id, "Some text.", body);
    }

    fn close(&self, id: &ItemId, role: &Role) {
        self.give_role(id, role);
    }

    fn missing_id(&self) -> ItemId {
        id("F-9999")
    }
}

macro_rules! contract {
    ($fixture:expr) => {
        shiftwork_testkit::tracker_contract! {
            fixture: $fixture,
            without: {
                an_item_both_ready_and_claimed_is_listed_with_either: "a file has one status",
                comments_come_oldest_first_past_one_page: "a file takes no comments",
                a_stranger_is_not_a_member: "a file takes no comments",
                an_idle_tick_costs_at_most_three_requests: "it makes no requests",
                done_roles_list_only_open_items: "the role lives in the lease",
                a_refresh_shows_a_reopened_item_that_kept_its_done_label: "a file has one status",
                a_refresh_shows_comments_and_edits_that_follow_our_own_write_at_once: "a file takes no comments",
                a_new_process_sees_what_happened_since_the_last: "a file takes no comments",
                watching_reviews_and_done_items_adds_no_request_to_an_idle_tick: "it makes no requests",
                a_closed_item_loses_a_label_and_stays_closed: "a file has one status",
                a_note_on_a_closed_item_is_rewritten_and_it_stays_closed: "notes live in the lease",
                an_open_item_in_a_done_role_can_be_made_ready: "the role lives in the lease",
                a_role_replaces_the_last_and_spares_other_labels: "the role lives in the lease",
                the_review_role_counts_as_claimed: "the role lives in the lease",
                a_done_role_short_of_production_leaves_the_item_open: "the role lives in the lease",
                a_note_is_posted_and_then_rewritten_in_place: "notes live in the lease",
                a_note_keeps_awkward_text: "notes live in the lease",
                a_long_note_keeps_its_first_and_last_lines: "notes live in the lease",
            }
        }
    };
}

contract!(Fixture::new());

mod of_backlog {
    contract!(super::Fixture::of_backlog());
}
