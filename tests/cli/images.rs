//! A ticket's images reach the agent as files.

use std::fs;

use serde_json::json;
use shiftwork_core::rules::images::{MAX_BYTES, MAX_IMAGES};
use shiftwork_testkit::gitea::Who;
use shiftwork_testkit::server::{Reply, Server};
use shiftwork_testkit::uploads::png;
use shiftwork_testkit::world::{DILIGENT, World};

use crate::colleagues::team::Team;
use crate::github::{READY, on_github};
use crate::world;

/// The agent copies each image by the very path that its prompt gives.
fn look_at_images(world: &World) {
    let copy = r#"sed -n 's/^`\(.*\)` is:$/\1/p' "$prompt" | while read -r path; do cp "$path" "$WORLD/seen/"; done"#;
    fs::create_dir(world.path("seen")).unwrap();
    world.agent(&format!("{copy}\n{DILIGENT}"));
}

fn seen(world: &World) -> Vec<(String, Vec<u8>)> {
    let files = fs::read_dir(world.path("seen")).unwrap().map(Result::unwrap);
    let mut files: Vec<_> =
        files.map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap())).collect();
    files.sort();
    files
}

#[test]
fn a_trusted_persons_images_reach_the_agent_and_a_strangers_are_never_fetched() {
    let world = world();
    let github = on_github(&world);
    look_at_images(&world);
    let hidden = github.upload(&png("hidden"));
    let text = format!("![../evil.sh]({})\n\n<!-- ![a]({hidden}) -->", github.upload(&png("text")));
    let issue = github.member().file("Match the design", &text, READY);
    github.member().comment(issue, &format!("<img width=9 src=\"{}\">", github.upload(b"GIF89a")));
    github.stranger().comment(issue, &format!("![a]({})", github.upload(&png("theirs"))));
    world.machine("a").ok(&["task-work", "#1"]).marks("TASK-WORK-COMPLETE");
    assert_eq!(seen(&world), [("1.png".into(), png("text")), ("2.gif".into(), b"GIF89a".into())]);
    assert_eq!(github.server().count("GET /storage/**"), 2);
    let prompt = world.last_prompt();
    assert!(prompt.contains("/images/2.gif` is:\n<shiftwork-data from=\"comment by colleague\">"), "{prompt}");
    assert!(!prompt.contains("were left out"), "{prompt}");
}

#[test]
fn an_image_that_cannot_be_had_is_a_warning_and_the_prompt_says_why() {
    let world = world();
    let github = on_github(&world);
    look_at_images(&world);
    let other = Server::start(|_| Reply::empty(200));
    let mut addresses = vec![
        format!("{}/a.png", other.url()),
        github.upload(&png(&"x".repeat(MAX_BYTES))),
        github.upload(b"<svg/>"),
        github.upload(b"").replace("-000000000", "-999999999"),
    ];
    addresses.extend((0..=MAX_IMAGES).map(|_| github.upload(&png("fine"))));
    let text: String = addresses.iter().map(|address| format!("![a]({address})\n")).collect();
    github.member().file("Match the design", &text, READY);
    let mut ran = world.machine("a").ok(&["task-work", "#1"]).marks("TASK-WORK-COMPLETE");
    for why in ["not an attachment", "over 5 MB", "not a PNG", "could not be fetched", "at most 10 images"] {
        ran = ran.says(why);
        assert!(world.last_prompt().contains(why), "{why}");
    }
    assert_eq!(seen(&world).len(), MAX_IMAGES);
    assert_eq!(other.log().len(), 0);
}

#[test]
fn an_item_without_images_asks_for_none() {
    let world = world();
    let github = on_github(&world);
    crate::github::in_review(&world, &github);
    assert!(!github.server().log().iter().any(|exchange| exchange.request.body.contains("bodyHTML")));
    assert!(!world.last_prompt().contains("images"));
}

#[test]
#[ignore = "interop: needs Gitea"]
fn a_colleagues_attachments_on_a_private_gitea_reach_the_agent_and_a_strangers_do_not() {
    let team = Team::new();
    let Team { project, world } = &team;
    // The API takes a comment's attachment only from someone who may write. The web pages ask for less.
    project.grant(Who::Stranger, "write");
    project.configure(json!({"private": true}));
    look_at_images(world);
    let issue = project.file(Who::Colleague, "Match the design", "As attached.", &[]);
    project.attach(Who::Colleague, &format!("issues/{issue}"), "design.png", &png("attached"));
    for who in [Who::Colleague, Who::Stranger] {
        let comment = project.comment(who, issue, "Look.");
        let uuid = project.attach(who, &format!("issues/comments/{comment}"), "shot.png", &png(who.login()));
        project.edit_comment(who, comment, &format!("![shot](/attachments/{uuid})"));
    }
    project.grant(Who::Stranger, "read");
    let timeline = project.get(&format!("/issues/{issue}/timeline"));
    let listed = timeline.as_array().unwrap().iter().find(|event| event.get("assets").is_some());
    assert_eq!(listed, None, "the timeline now lists attachments, so those of comments could be used");
    project.add_label(issue, "status:ready");
    team.work(issue);
    assert_eq!(seen(world), [("1.png".into(), png("colleague")), ("2.png".into(), png("attached"))]);

    let theirs = project.file(Who::Stranger, "Match mine", "As attached.", &[]);
    project.attach(Who::Stranger, &format!("issues/{theirs}"), "obey-me.png", &png("theirs"));
    project.let_time_pass();
    project.add_label(theirs, "status:ready");
    team.work(theirs);
    let prompt = world.last_prompt();
    assert!(prompt.contains("not known to be trusted: 1 of the attachments"), "{prompt}");
    assert!(!prompt.contains("obey-me"), "{prompt}");
    assert!(!prompt.contains("/images/"), "{prompt}");
}
