//! PRD files.

use std::cell::Cell;
use std::sync::Arc;

use shiftwork_adapters::files::FilesSource;
use shiftwork_core::Config;
use shiftwork_core::ports::{PrdSource, Tracker};
use shiftwork_core::prd::{NewPrd, Prd, PrdRole, TICKETS};
use shiftwork_core::role::Role;
use shiftwork_lease::ItemId;
use shiftwork_testkit::contract::SourceFixture;
use shiftwork_testkit::memory::held;

use super::{Project, READY, front, id, tracker_in};

const PATH: &str = "prds/exports.md";

struct Fixture {
    project: Project,
    source: FilesSource,
    filed: Cell<usize>,
}

fn source(project: &Project, config: &Config) -> FilesSource {
    FilesSource::new(project.repo.clone(), project.store.clone(), config, Arc::new(|| Ok("main".into())))
}

impl Fixture {
    fn new() -> Self {
        let project = Project::new();
        Self { source: source(&project, &Config::default()), project, filed: Cell::new(0) }
    }

    fn with(text: &str) -> Self {
        let fixture = Self::new();
        fixture.project.push("main", &[(PATH, text)]);
        fixture
    }

    fn rewrite(&self, id: &ItemId, change: impl FnOnce(String) -> String) {
        let path = format!("prds/{id}.md");
        self.project.push("main", &[(&path, change(self.project.on_base(&path)))]);
    }

    fn prd(&self) -> Prd {
        self.source.get(&id("exports")).unwrap().unwrap()
    }

    fn note(&self, text: &str, replace: Option<&str>) {
        self.source.put_note(&held(&id("exports")), &id("exports"), text, replace).unwrap();
    }

    /// Each as its author and its text.
    fn said(&self) -> Vec<String> {
        let comments = self.source.history(&self.prd()).unwrap().comments;
        comments.iter().map(|comment| format!("{}: {}", comment.author.name, comment.body)).collect()
    }
}

impl SourceFixture for Fixture {
    fn source(&self) -> &dyn PrdSource {
        &self.source
    }

    fn file(&self, title: &str, markdown: &str, role: PrdRole) -> ItemId {
        let id = id(&format!("P-{}", self.filed.replace(self.filed.get() + 1)));
        self.project.push(
            "main",
            &[(&format!("prds/{id}.md"), format!("---\nstatus: {role}\n---\n# {title}\n\n{markdown}\n"))],
        );
        id
    }

    fn give_role(&self, id: &ItemId, role: PrdRole) {
        self.rewrite(id, |text| format!("---\nstatus: {role}\n{}", text.splitn(3, '\n').last().unwrap()));
    }

    fn edit(&self, id: &ItemId, old: &str, new: &str) {
        self.rewrite(id, |text| text.replacen(old, new, 1));
    }

    fn comment(&self, id: &ItemId, comment: &str) {
        let heading = |text: &str| if text.contains("## Comments") { "" } else { "\n## Comments\n" };
        self.rewrite(id, |text| format!("{text}{}\n{comment}\n", heading(&text)));
    }

    fn missing_id(&self) -> ItemId {
        id("P-9999")
    }

    fn page_size(&self) -> usize {
        2
    }

    fn close(&self, id: &ItemId) {
        self.edit(id, "status: ready", "status: archived");
    }
}

mod contract {
    shiftwork_testkit::source_contract! {
        fixture: super::Fixture::new(),
        without: {
            comments_come_oldest_first_past_one_page: "all that is typed under one note is one comment",
            a_stranger_is_not_a_member: "only those who may push can write",
            an_inline_comment_quotes_its_passage: "comments are at the end of the file",
        }
    }
}

#[test]
fn writes_change_no_other_byte_and_keep_the_line_ends() {
    for newline in ["\n", "\r\n"] {
        let before = "\u{feff}---\nowner:   pm # ours\nState: Ready  # go\n---\n# Exports\n\nText.  \n";
        let fixture = Fixture::with(&before.replace('\n', newline));
        let id = id("exports");
        fixture.note("How quick?\n\n1. Very", None);
        fixture.source.set_role(&held(&id), &id, PrdRole::InReview).unwrap();
        for tickets in ["- T-1", "- T-2"] {
            fixture.source.replace_section(&held(&id), &id, TICKETS, tickets).unwrap();
        }
        let after = before.replace("Ready", "in_review")
            + "\n## Tickets\n\n- T-2\n\n## Comments\n\n\
               <!-- shiftwork note 1 SUM: answer under the quotation -->\n> How quick?\n>\n> 1. Very\n";
        let file = fixture.project.on_base(PATH);
        let sum = &file.split_once("note 1 ").unwrap().1[..8];
        assert_eq!(file, after.replace("SUM", sum).replace('\n', newline));
    }
}

#[test]
fn whatever_is_typed_around_a_note_is_an_answer_and_outlives_a_rewrite() {
    let fixture = Fixture::with(&format!("{READY}Text.\n\n## Comments\n\nA remark.\n"));
    ["First?", "Second?", "Third?"].into_iter().for_each(|question| fixture.note(question, None));
    fixture.edit(&id("exports"), "> First?\n", "> First?\nStraight under it.\n\n## With a heading\n");
    fixture.edit(&id("exports"), "> Second?\n", "> Second?\n> The editor went on with the quotation.\n");
    for (number, question) in [("1", "First again?"), ("2", "Second again?")] {
        fixture.note(question, Some(number));
    }
    let expected = [
        "colleague: A remark.",
        "Shiftwork: First again?",
        "colleague: Straight under it.\n\n## With a heading",
        "Shiftwork: Second again?",
        "colleague: > The editor went on with the quotation.",
        "Shiftwork: Third?",
    ];
    assert_eq!(fixture.said(), expected);
    assert_eq!(fixture.source.document(&fixture.prd()).unwrap().markdown, "Text.");
    assert_eq!(fixture.source.history(&fixture.prd()).unwrap().edits, []);
}

#[test]
fn an_answer_typed_inside_a_note_counts_and_the_note_is_then_left_as_it_is() {
    for typed in ["> Which? The first.", "> Which?\nThe first."] {
        let fixture = Fixture::with(READY);
        fixture.note("Which?\n\nLast line", None);
        fixture.edit(&id("exports"), "> Which?", typed);
        let file = fixture.project.on_base(PATH);
        fixture.note("Rewritten", Some("1"));
        assert_eq!(fixture.project.on_base(PATH), file);
        let [note, answer] = fixture.said().try_into().unwrap();
        assert!(note.starts_with("Shiftwork: Which?"));
        assert!(answer.starts_with("colleague:"));
        assert!(answer.contains("The first."));
    }
}

#[test]
fn our_sections_never_become_the_title_nor_swallow_the_authors_own() {
    for body in ["", "## Comments\n\nPeople can comment.\n\n## Risks\n\nSpam.", "```\nnever closed"] {
        let fixture = Fixture::with(&format!("{READY}{body}"));
        fixture.note("A question?", None);
        assert_eq!((fixture.prd().title.as_str(), fixture.said()), ("exports", vec!["Shiftwork: A question?".into()]));
        assert_eq!(fixture.source.document(&fixture.prd()).unwrap().markdown, body);
        let written = fixture.source.replace_section(&held(&id("exports")), &id("exports"), TICKETS, "- T-1");
        assert_eq!(written.is_err(), body.starts_with("```"), "{written:?}");
    }
}

#[test]
fn a_write_lands_on_an_answer_that_was_pushed_meanwhile() {
    let fixture = Fixture::with(READY);
    fixture.note("Which?", None);
    fixture.project.push_unseen("main", &[(PATH, fixture.project.on_base(PATH) + "\nThe first.\n")]);
    fixture.note("Still: which?", Some("1"));
    assert_eq!(fixture.said(), ["Shiftwork: Still: which?", "colleague: The first."]);
}

#[test]
fn a_status_is_read_leniently_and_a_slip_stops_only_its_own_file() {
    let fixture = Fixture::with(&front("id: PRD-7\nStatus: In Review\npriority: must have\nparents: none"));
    fixture
        .project
        .push("main", &[("prds/a/slip.md", front("status: raedy") + "idea=x"), ("prds/README.md", "About.".into())]);
    let (prds, problems) = fixture.source.list(&PrdRole::NAMED).unwrap();
    assert_eq!(prds.iter().map(|prd| (prd.id.as_str(), prd.role)).collect::<Vec<_>>(), [("PRD-7", PrdRole::InReview)]);
    assert!(
        matches!(&problems[..], [only] if only.error.to_string().contains("Did you mean `ready`?")),
        "{problems:?}"
    );
    assert!(fixture.source.find("idea=x").is_err());
    assert!(fixture.source.find("idea=y").is_ok());
}

#[test]
fn a_new_prd_overwrites_none_and_keeps_a_last_section_named_comments() {
    let fixture = Fixture::with("Notes with no frontmatter.");
    let new = NewPrd { title: "Exports!".into(), markdown: "## Comments\n\nidea=x".into(), ready: false };
    let made = [(); 2].map(|()| fixture.source.create(&held(&id("new")), &new).unwrap());
    assert_eq!(made.each_ref().map(|prd| prd.location.as_str()), ["prds/exports-2.md", "prds/exports-3.md"]);
    assert_eq!(fixture.source.find("idea=x").unwrap(), made);
}

#[test]
fn a_prd_is_never_taken_for_a_task() {
    let fixture = Fixture::with(READY);
    let mut config = Config::default();
    config.files.dir = ".".into();
    let tracker = tracker_in((fixture.project.repo.clone(), fixture.project.store.clone()), &config);
    assert_eq!(tracker.list(&Role::WORKING).unwrap().items, []);
    config.files.dir = "prds/".into();
    assert!(source(&fixture.project, &config).preflight(&[]).unwrap_err().message.contains("both `prds`"));
}

#[test]
fn a_prd_that_is_only_in_the_working_tree_is_reported() {
    let fixture = Fixture::new();
    fixture.project.user_writes(PATH, READY);
    let [problem] = fixture.source.unpushed().unwrap().try_into().unwrap();
    assert_eq!(problem.error.message, "prds/exports.md is not pushed, and Shiftwork reads PRDs from the remote");
}
