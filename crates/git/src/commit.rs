//! Reading commits, and making them again with other contents.

use std::io::Read;

use shiftwork_core::Result;
use shiftwork_lease::Oid;

use crate::tree::{os_path, text};
use crate::{Author, Repo};

/// A larger one is cut, and so made again. Only its message can be that long.
const MAX_COMMIT_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone)]
pub(crate) struct Commit {
    pub tree: Oid,
    pub parents: Vec<Oid>,
    /// Each is `name <email> seconds zone`.
    pub author: Vec<u8>,
    pub committer: Vec<u8>,
    pub message: Vec<u8>,
    pub is_signed: bool,
    /// It has a header that nothing here reads, or it was cut.
    pub is_unusual: bool,
}

impl Commit {
    fn parse(raw: &[u8], was_cut: bool) -> Self {
        let split = raw.windows(2).position(|pair| pair == b"\n\n").unwrap_or(raw.len());
        let lines = raw[..split].split(|byte| *byte == b'\n').filter(|line| !line.starts_with(b" "));
        let mut commit = Self {
            tree: Oid::new(""),
            parents: vec![],
            author: vec![],
            committer: vec![],
            message: raw.get(split + 2..).unwrap_or_default().into(),
            is_signed: false,
            is_unusual: was_cut,
        };
        for line in lines {
            let mut parts = line.splitn(2, |byte| *byte == b' ');
            match (parts.next().unwrap_or_default(), parts.next().unwrap_or_default()) {
                (b"tree", oid) => commit.tree = Oid::new(text(oid)),
                (b"parent", oid) => commit.parents.push(Oid::new(text(oid))),
                (b"author", who) => commit.author = who.into(),
                (b"committer", who) => commit.committer = who.into(),
                (b"gpgsig" | b"gpgsig-sha256", _) => commit.is_signed = true,
                (b"encoding", _) => {}
                _ => commit.is_unusual = true,
            }
        }
        commit
    }
}

impl Repo {
    pub(crate) fn read_commits(&self, oids: &[Oid]) -> Result<Vec<Commit>> {
        if oids.is_empty() {
            return Ok(vec![]);
        }
        let request: String = oids.iter().map(|oid| format!("{oid}\n")).collect();
        self.git(["cat-file", "--batch=%(objectsize)", "--buffer"]).input(request).stream(|output| {
            let mut commits = vec![];
            for _ in oids {
                let mut header = String::new();
                output.read_line(&mut header)?;
                let size: u64 = header.trim().parse().map_err(|_| std::io::Error::other(header.trim().to_owned()))?;
                let mut raw = vec![];
                (&mut *output).take(size.min(MAX_COMMIT_BYTES)).read_to_end(&mut raw)?;
                std::io::copy(&mut (&mut *output).take(size + 1 - raw.len() as u64), &mut std::io::sink())?;
                commits.push(Commit::parse(&raw, size > MAX_COMMIT_BYTES));
            }
            Ok(commits)
        })
    }

    /// Without `sign`, the same commit always gets the same id.
    pub(crate) fn write_commit(&self, commit: &Commit, sign: bool) -> Result<Oid> {
        let parents = commit.parents.iter().flat_map(|parent| ["-p", parent.as_str()]);
        let mut git = self.git(["commit-tree", commit.tree.as_str()]).args(parents).input(commit.message.clone());
        for (role, who) in [("AUTHOR", &commit.author), ("COMMITTER", &commit.committer)] {
            let mut parts = who.splitn(3, |byte| b"<>".contains(byte)).map(<[u8]>::trim_ascii);
            let mut part = || parts.next().unwrap_or_default();
            let name = Some(part()).filter(|name| !name.is_empty()).unwrap_or(b"unknown");
            git = git.env(&format!("GIT_{role}_NAME"), os_path(name));
            git = git.env(&format!("GIT_{role}_EMAIL"), os_path(part()));
            git = git.env(&format!("GIT_{role}_DATE"), format!("@{}", text(part())));
        }
        if sign { git.signed() } else { git.oid() }
    }

    /// A commit that only stands for `tree` in some computation. The same input gives the same id.
    pub(crate) fn temporary_commit(&self, tree: &Oid, parents: &[Oid]) -> Result<Oid> {
        self.undated_commit(tree, parents, "Uncommitted work\n")
    }

    pub(crate) fn undated_commit(&self, tree: &Oid, parents: &[Oid], message: &str) -> Result<Oid> {
        let commit = self.commit_tree(tree, parents, &Author::shiftwork(), message);
        commit.env("GIT_AUTHOR_DATE", "@1 +0000").env("GIT_COMMITTER_DATE", "@1 +0000").oid()
    }
}

#[cfg(test)]
mod fuzz {
    use proptest::prelude::*;
    use shiftwork_testkit::fuzz::{config, damaged};

    use super::*;

    const RAW: &str = "tree 1\nparent 2\nauthor a <a@example.com> 1 +0000\ngpgsig b\n c\n\nTitle\n\nparent 3\n";

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn the_end_of_a_message_is_never_taken_for_a_header(raw in damaged(&[RAW], &["\n", "\n\n", " ", "tree ", "parent "])) {
            let commit = Commit::parse(format!("{raw}\n\nparent last").as_bytes(), false);
            prop_assert!(commit.message.ends_with(b"parent last"));
            prop_assert!(!commit.parents.contains(&Oid::new("last")));
        }
    }
}
