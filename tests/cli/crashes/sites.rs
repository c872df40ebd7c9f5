//! The trackers, sources and forges that the matrix runs on, as people use and see them.

use std::sync::Arc;

use serde_json::Value;
use shiftwork_core::prd::PrdRole;
use shiftwork_core::pull::FeedbackKind;
use shiftwork_core::role::{Role, RoleNames};
use shiftwork_exec::SystemClock;
use shiftwork_testkit::confluence::{self, FakeConfluence};
use shiftwork_testkit::github::{FakeGitHub, Merge};
use shiftwork_testkit::gitlab::FakeGitLab;
use shiftwork_testkit::jira::{self, FakeJira};
use shiftwork_testkit::linear::{self, FakeLinear};
use shiftwork_testkit::notion::{self, FakeNotion};
use shiftwork_testkit::server::Server;
use shiftwork_testkit::world::{World, task_file};

use crate::github::{on_github, reachable};
use crate::gitlab::on_gitlab;
use crate::prds::TEXT;
use crate::queue_scenarios::Queue;

const TITLE: &str = "Invoice export";
const READY: &str = "status:ready";

pub struct Site<'w> {
    pub world: &'w World,
    /// The forge, unless it is the built-in one.
    github: Option<FakeGitHub>,
    tracker: Tracker,
    source: Source,
    /// What `shiftwork.toml` must say.
    pub settings: String,
}

enum Tracker {
    Files,
    GitHub,
    /// It is the forge too.
    GitLab(FakeGitLab),
    Jira(FakeJira),
    Linear(FakeLinear),
}

enum Source {
    Tracker,
    Notion(FakeNotion, String),
    Confluence(FakeConfluence, String),
}

fn github_as_forge(world: &World) -> Option<FakeGitHub> {
    world.set("forge", "github").set("github.org", "acme").set("github.repo", "web");
    Some(reachable(world))
}

impl<'w> Site<'w> {
    pub fn files(world: &'w World) -> Self {
        Self { world, github: None, tracker: Tracker::Files, source: Source::Tracker, settings: String::new() }
    }

    pub fn github(world: &'w World) -> Self {
        Self { github: Some(on_github(world)), tracker: Tracker::GitHub, ..Self::files(world) }
    }

    pub fn gitlab(world: &'w World) -> Self {
        Self { tracker: Tracker::GitLab(on_gitlab(world)), ..Self::files(world) }
    }

    /// With its PRDs in Notion.
    pub fn jira(world: &'w World) -> Self {
        let fake = FakeJira::start();
        fake.settings().iter().for_each(|(key, value)| _ = world.set(key, value));
        world.env("ATLASSIAN_API_TOKEN", jira::TOKEN);
        Self { github: github_as_forge(world), tracker: Tracker::Jira(fake), ..Self::files(world) }
    }

    pub fn linear(world: &'w World) -> Self {
        let fake = FakeLinear::start(Arc::new(SystemClock));
        RoleNames::default().all().iter().for_each(|name| drop(fake.colleague().define_label(name, None, None)));
        world.env("LINEAR_API_KEY", linear::TOKEN).set("tracker", "linear");
        world.set("linear.api_url", &fake.url()).set("linear.team_key", linear::TEAM);
        Self { github: github_as_forge(world), tracker: Tracker::Linear(fake), ..Self::files(world) }
    }

    /// With task files.
    pub fn confluence(world: &'w World) -> Self {
        let wiki = FakeConfluence::start();
        world.env("ATLASSIAN_API_TOKEN", confluence::TOKEN).set("source", "confluence");
        world.set("atlassian.site", &wiki.url()).set("atlassian.email", confluence::EMAIL);
        Self { settings: wiki.settings(), source: Source::Confluence(wiki, String::new()), ..Self::files(world) }
    }

    pub fn hub(&self) -> &FakeGitHub {
        self.github.as_ref().expect("GitHub is the forge")
    }

    pub fn servers(&self) -> Vec<&Server> {
        let tracker = match &self.tracker {
            Tracker::Files | Tracker::GitHub => None,
            Tracker::GitLab(fake) => Some(fake.server()),
            Tracker::Jira(fake) => Some(&fake.server),
            Tracker::Linear(fake) => Some(&fake.server),
        };
        let source = match &self.source {
            Source::Tracker => None,
            Source::Notion(fake, _) => Some(&fake.server),
            Source::Confluence(fake, _) => Some(&fake.server),
        };
        [self.github.as_ref().map(FakeGitHub::server), tracker, source].into_iter().flatten().collect()
    }

    /// A ready item, which is the only child of a claimed one.
    pub fn file_item(&self) {
        match &self.tracker {
            Tracker::Files => {
                let files = [task_file("T-1", "status: in-progress"), task_file("T-2", "status: ready\nparent: T-1")];
                self.world.push_files(files);
            }
            Tracker::GitHub => {
                let person = self.hub().member();
                let parent = person.file("Parent", "", &["status:in-progress"]);
                person.add_child(parent, "acme/web", person.file("Child", "", &[READY]));
            }
            Tracker::GitLab(fake) => {
                let parent = fake.member().file("Parent", "", &["status:in-progress"]);
                fake.member().add_task(parent, "Child", &[READY]);
            }
            Tracker::Jira(fake) => {
                fake.adopt(&fake.file("Parent", "", "In Progress"), &fake.file("Child", "", "Ready"))
            }
            Tracker::Linear(fake) => {
                let person = fake.colleague();
                let parent = person.file("Parent", "", "Todo", &["status:in-progress"]);
                person.set_parent(&person.file("Child", "", "Todo", &[READY]), Some(&parent));
            }
        }
    }

    /// Two ready items, of which the second waits for the first.
    pub fn file_chain(&self) {
        if let Some(github) = &self.github {
            github.member().file("First", "", &[READY]);
            github.member().file("Second", "Blocked by #1", &[READY]);
        } else if let Tracker::GitLab(fake) = &self.tracker {
            fake.member().file("First", "", &[READY]);
            fake.member().file("Second", "Blocked by #1", &[READY]);
        } else {
            self.world.ready("T-1").task("T-2", "status: ready\ndepends_on: [T-1]");
        }
    }

    pub fn file_prd(&mut self) {
        let world = self.world;
        let lines = TEXT.replace("\n\n", "\n");
        match (&self.tracker, &mut self.source) {
            (_, Source::Confluence(wiki, page)) => *page = wiki.write(TITLE, &lines, PrdRole::Ready),
            (Tracker::Files, _) => {
                let text = format!("---\nstatus: ready\n---\n# {TITLE}\n\n{TEXT}\n");
                world.set("source", "files").push_files([("prds/export.md", text)]);
            }
            (Tracker::GitHub, _) => {
                world.set("source", "github");
                self.hub().define_prd_labels();
                self.hub().member().file_prd(TITLE, TEXT, PrdRole::Ready);
            }
            (Tracker::GitLab(fake), _) => {
                world.set("source", "gitlab");
                fake.define_prd_labels();
                fake.member().file(TITLE, TEXT, &["prd-ready"]);
            }
            (Tracker::Jira(_), source) => {
                let fake = FakeNotion::start();
                world.env("NOTION_API_TOKEN", notion::TOKEN).set("source", "notion");
                let page = fake.write(TITLE, &lines, "Ready");
                self.settings = fake.settings();
                *source = Source::Notion(fake, page);
            }
            (Tracker::Linear(fake), _) => {
                world.set("source", "linear");
                fake.colleague().define_prd_labels(None);
                fake.colleague().file_prd(TITLE, TEXT, PrdRole::Ready);
            }
        }
    }

    /// Two comments, each of which needs a reply of its own.
    pub fn review(&self) {
        if let Some(github) = &self.github {
            let pull = github.pulls()[0].number;
            github.member().comment(pull, "More.");
            github.member().comment_on_line(pull, "implement.txt", 1, "Here too.");
        } else if let Tracker::GitLab(fake) = &self.tracker {
            fake.member().remark(1, "More.");
            fake.member().comment_on_line(1, "implement.txt", 1, "Here too.");
        } else {
            self.world.person().ok(&["review", "comment", "1", "More."]);
            self.world.person().ok(&["review", "comment", "1", "--file", "implement.txt", "Here too."]);
        }
    }

    pub fn approve(&self) {
        match &self.github {
            Some(github) => github.member().review(github.pulls()[0].number, FeedbackKind::Approval, ""),
            None if let Tracker::GitLab(fake) = &self.tracker => fake.member().approve(1),
            None => drop(self.world.person().ok(&["review", "approve", "1"])),
        }
    }

    pub fn merge(&self) {
        match &self.github {
            Some(github) => github.member().merge(github.pulls()[0].number, Merge::Squash),
            None if let Tracker::GitLab(fake) = &self.tracker => fake.member().merge(1, true),
            None => drop(self.world.person().ok(&["review", "merge", "1", "--squash"])),
        }
    }

    /// All that the fakes hold, and the built-in forge's reviews. Task files and PRD files are on their branch.
    pub fn describe(&self) -> Vec<String> {
        [self.pulls(), self.items(), self.prds()].concat()
    }

    fn pulls(&self) -> Vec<String> {
        if let Some(github) = &self.github {
            let mut pulls = github.pulls();
            // GitHub keeps a set of those who are asked, so asking again changes nothing.
            pulls.iter_mut().for_each(|pull| pull.review_requests.dedup());
            return pulls.iter().map(|pull| format!("{pull:?}")).collect();
        } else if let Tracker::GitLab(fake) = &self.tracker {
            return fake.describe("merge_requests");
        }
        let reviews = self.world.git(&["for-each-ref", "--format=%(refname)", "refs/sdlc/reviews"]);
        let review = |name| serde_json::from_str::<Value>(&self.world.file(name, "review.json").unwrap()).unwrap();
        // A reply is signed by whichever clone wrote it.
        reviews.lines().map(|name| review(name).to_string().replace("second", "first")).collect()
    }

    fn items(&self) -> Vec<String> {
        match &self.tracker {
            Tracker::Files => vec![],
            Tracker::GitHub => self.hub().issues().iter().map(|issue| format!("{issue:?}")).collect(),
            Tracker::GitLab(fake) => fake.describe("issues"),
            Tracker::Jira(fake) => {
                let show = |issue: jira::Issue| {
                    let key = &issue.key;
                    let role: Role = fake.role(&issue.key);
                    let links = (issue.parent, fake.blockers(key), fake.pull_links(key));
                    let said = fake.comments(key);
                    format!("{key} {} {role} {} {:?} {links:?} {said:?}", issue.summary, issue.status, issue.labels)
                };
                fake.issues().into_iter().map(show).collect()
            }
            Tracker::Linear(fake) => {
                let show = |key: &String| {
                    let links = (fake.blockers(key), fake.attachments(key));
                    format!("{key} {} {:?} {links:?} {:?}", fake.state(key), fake.labels(key), fake.comments(key))
                };
                fake.issues().iter().map(show).collect()
            }
        }
    }

    fn prds(&self) -> Vec<String> {
        match (&self.source, &self.tracker) {
            (Source::Notion(fake, page), _) => {
                vec![format!("PRD {} {:?} {:?}", fake.status(page), fake.text(page), fake.comments(page))]
            }
            (Source::Confluence(fake, page), _) => {
                vec![format!("PRD {} {:?} {:?}", fake.role(page), fake.text(page), fake.comments(page))]
            }
            (_, Tracker::Linear(fake)) => {
                let show = |id: &String| {
                    format!("PRD {:?} {:?} {:?}", fake.prd_labels(id), fake.prd_text(id), fake.prd_comments(id))
                };
                fake.prds().iter().map(show).collect()
            }
            _ => vec![],
        }
    }
}
