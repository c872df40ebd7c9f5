//! Every relative link in the docs leads to a file that exists, and to a heading that it has.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::support::source;

fn pages(path: PathBuf) -> Vec<PathBuf> {
    if path.is_dir() {
        fs::read_dir(path).unwrap().flat_map(|entry| pages(entry.unwrap().path())).collect()
    } else if path.extension().is_some_and(|extension| extension == "md") {
        vec![path]
    } else {
        vec![]
    }
}

fn relative_links(markdown: &str) -> Vec<String> {
    let links = Parser::new_ext(markdown, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url.into_string()),
        _ => None,
    });
    links.filter(|link| !link.contains(':')).collect()
}

/// The anchor of each heading, as GitHub spells it.
fn anchors(markdown: &str) -> Vec<String> {
    let mut anchors = vec![];
    let mut text = String::new();
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::Heading { .. }) => text.clear(),
            Event::Text(words) | Event::Code(words) => text.push_str(&words),
            Event::End(TagEnd::Heading(_)) => {
                let kept: String = text.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c)).collect();
                anchors.push(kept.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

fn resolves(page: &Path, link: &str) -> bool {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() { page.to_owned() } else { page.parent().unwrap().join(path) };
    if anchor.is_empty() {
        return target.exists();
    }
    fs::read_to_string(target).is_ok_and(|markdown| anchors(&markdown).iter().any(|found| found == anchor))
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut checked = 0;
    let mut broken = vec![];
    for page in ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md", "docs", "plugins"]
        .map(source)
        .into_iter()
        .flat_map(pages)
    {
        for link in relative_links(&fs::read_to_string(&page).unwrap()) {
            checked += 1;
            if !resolves(&page, &link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
    assert!(checked > 100, "only {checked} links were found");
}

#[test]
fn a_missing_file_or_heading_does_not_resolve() {
    let readme = source("README.md");
    assert!(resolves(&readme, "CHANGELOG.md#changelog"));
    assert!(!resolves(&readme, "CHANGELOG.md#nowhere"));
    assert!(!resolves(&readme, "#nowhere"));
    assert!(!resolves(&readme, "docs/nowhere.md"));
}
