//! Among other people's work: the list of pull requests, drafts, labels and requests for review.

use shiftwork_core::pull::{NewPull, OpenPull, PullRequest};

use super::{BRANCH, FILE, Fixture, fresh, held, item, new_pull, open, read};
use crate::memory::lost;

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| name.to_string()).collect()
}

fn open_draft(fixture: Fixture<'_>) -> PullRequest {
    fixture.push(BRANCH, FILE, "one\n");
    fresh(fixture).open(&held(), &NewPull { draft: true, ..new_pull(BRANCH) }).unwrap()
}

fn as_listed(pull: PullRequest) -> OpenPull {
    let PullRequest { number, url, title, body, author, branch, .. } = pull;
    OpenPull { number, url, title, body, author, branch }
}

pub fn the_list_has_our_pull_request_while_it_is_open(fixture: Fixture<'_>) {
    fixture.push(BRANCH, FILE, "one\n");
    let forge = fresh(fixture);
    assert_eq!(forge.open_pulls().unwrap(), []);
    let number = forge.open(&held(), &NewPull { draft: true, ..new_pull(BRANCH) }).unwrap().number;
    assert_eq!(forge.open_pulls().unwrap(), [as_listed(forge.snapshot(number).unwrap().unwrap())]);
    forge.edit(&held(), number, "Another title", "Another body.").unwrap();
    assert_eq!(forge.open_pulls().unwrap()[0].title, "Another title");
    forge.close(&held(), number).unwrap();
    assert_eq!(forge.open_pulls().unwrap(), []);
}

pub fn the_list_has_everybodys_pull_requests(fixture: Fixture<'_>) {
    let ours = open(fixture).number;
    assert_eq!(fresh(fixture).open_pulls().unwrap().len(), 1);
    fixture.push("theirs", "theirs.txt", "theirs\n");
    let numbers = [ours, fixture.open_as_member("theirs"), fixture.open_from_fork(BRANCH)];
    let listed = fresh(fixture).open_pulls().unwrap();
    assert_eq!(listed, numbers.map(|number| as_listed(read(fixture, number))));
    let authors: Vec<_> = listed.iter().map(|pull| (pull.author.is_us, pull.author.member)).collect();
    assert_eq!(authors, [(true, true), (false, true), (false, false)]);
    fixture.close(numbers[1]);
    assert_eq!(fresh(fixture).open_pulls().unwrap().len(), 2);
}

pub fn an_edit_leaves_a_draft_a_draft_and_a_ready_one_ready(fixture: Fixture<'_>) {
    let opened = open_draft(fixture);
    let number = opened.number;
    assert_eq!((opened.title, opened.draft, opened.conflicts), (new_pull(BRANCH).title, true, false));
    fixture.forge().edit(&held(), number, "Second title", "Second body.").unwrap();
    let pull = read(fixture, number);
    assert_eq!((pull.title.as_str(), pull.draft), ("Second title", true));
    fixture.mark_ready(number);
    fixture.forge().edit(&held(), number, "Third title", "Third body.").unwrap();
    let pull = read(fixture, number);
    assert_eq!((pull.title.as_str(), pull.draft), ("Third title", false));
    fixture.forge().edit(&held(), number, "WIP: limits for each column", "Fourth body.").unwrap();
    assert!(!read(fixture, number).draft);
}

pub fn only_labels_that_exist_are_added(fixture: Fixture<'_>) {
    let number = open(fixture).number;
    fixture.define_label("Automated");
    fixture.define_label("needs review");
    let defined = fixture.defined_labels();
    let wanted = names(&["automated", "absent", "AUTOMATED"]);
    assert!(fixture.forge().add_labels(&lost(&item()), number, &wanted).is_err());
    assert_eq!(fixture.labels_of(number), names(&[]));
    for _ in 0..2 {
        assert_eq!(fixture.forge().add_labels(&held(), number, &wanted).unwrap(), ["absent"]);
    }
    assert_eq!(fixture.forge().add_labels(&held(), number, &names(&["absent"])).unwrap(), ["absent"]);
    assert_eq!(fixture.forge().add_labels(&held(), number, &names(&["needs review"])).unwrap(), names(&[]));
    assert_eq!(fixture.labels_of(number), ["Automated", "needs review"]);
    assert_eq!(fixture.defined_labels(), defined);
}

pub fn people_and_teams_are_asked_past_those_who_cannot_be(fixture: Fixture<'_>) {
    let pull = open(fixture);
    let member = fixture.member_name();
    let org = fixture.define_team("reviewers");
    fixture.define_team("others");
    let [team, no_team] = ["reviewers", "absent"].map(|team| format!("{org}/{team}"));
    let asked = names(&["nobody", &pull.author.name, &no_team, "elsewhere/others", &member, &team]);
    assert!(fixture.forge().request_review(&lost(&item()), pull.number, &asked).is_err());
    assert_eq!(fixture.asked_to_review(pull.number), names(&[]));
    for _ in 0..2 {
        let refused = fixture.forge().request_review(&held(), pull.number, &asked).unwrap();
        assert_eq!(refused, ["nobody", &no_team, "elsewhere/others"]);
    }
    assert_eq!(fixture.asked_to_review(pull.number), [member, team]);
    assert_eq!(read(fixture, pull.number).feedback, []);
}

pub fn neither_its_author_nor_our_account_is_asked_to_review(fixture: Fixture<'_>) {
    let us = open(fixture).author.name;
    fixture.push("theirs", "theirs.txt", "theirs\n");
    let number = fixture.open_as_member("theirs");
    let refused = fixture.forge().request_review(&held(), number, &[fixture.member_name().to_uppercase(), us]).unwrap();
    assert_eq!(refused, names(&[]));
    assert_eq!(fixture.asked_to_review(number), names(&[]));
}
