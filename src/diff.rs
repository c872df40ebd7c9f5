//! A patch of git's, as files, hunks and numbered lines.

use serde::Serialize;
use shiftwork_lease::Oid;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The heading of a hunk.
    Hunk,
    Same,
    Added,
    Removed,
    /// Such as that a file has no newline at its end.
    Note,
}

#[derive(Debug, PartialEq)]
pub struct Line {
    pub kind: Kind,
    pub old: Option<u32>,
    pub new: Option<u32>,
    pub text: String,
}

#[derive(Debug, Default, PartialEq)]
pub struct File {
    pub path: String,
    /// What is no change of lines, such as a rename.
    pub notes: Vec<String>,
    pub lines: Vec<Line>,
}

impl File {
    pub fn count(&self, kind: Kind) -> usize {
        self.lines.iter().filter(|line| line.kind == kind).count()
    }
}

/// Only a whole id is safe to hand to git, and cannot be guessed.
pub fn commit_id(text: &str) -> Option<Oid> {
    let is_whole = matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_whole.then(|| Oid::new(text.to_ascii_lowercase()))
}

/// Undoes git's quoting of unusual names.
fn unquoted(name: &str) -> String {
    let Some(quoted) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) else { return name.into() };
    let mut bytes = vec![];
    let mut rest = quoted.as_bytes();
    loop {
        let (byte, after) = match rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), after)
            }
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
        rest = after;
    }
}

/// The two names are equal, unless a later line tells of a rename.
fn path_in(names: &str) -> String {
    let second = names.get(names.len() / 2 + 1..).map(unquoted).unwrap_or_default();
    second.strip_prefix("b/").unwrap_or(names).into()
}

pub fn parse(patch: &str) -> Vec<File> {
    let mut files: Vec<File> = vec![];
    let (mut old, mut new) = (0, 0);
    for text in patch.lines() {
        if let Some(names) = text.strip_prefix("diff --git ") {
            files.push(File { path: path_in(names), ..File::default() });
            continue;
        }
        let Some(file) = files.last_mut() else { continue };
        if text.starts_with("@@ ") {
            let start = |sign: char| text.split_once(sign)?.1.split([',', ' ']).next()?.parse::<u32>().ok();
            old = start('-').unwrap_or(0);
            new = start('+').unwrap_or(0);
            file.lines.push(Line { kind: Kind::Hunk, old: None, new: None, text: text.into() });
        } else if file.lines.is_empty() {
            read_header(file, text);
        } else {
            let mut chars = text.chars();
            let kind = match chars.next() {
                Some('+') => Kind::Added,
                Some('-') => Kind::Removed,
                Some('\\') => Kind::Note,
                _ => Kind::Same,
            };
            let take = |number: &mut u32| std::mem::replace(number, number.saturating_add(1));
            let old = matches!(kind, Kind::Same | Kind::Removed).then(|| take(&mut old));
            let new = matches!(kind, Kind::Same | Kind::Added).then(|| take(&mut new));
            file.lines.push(Line { kind, old, new, text: chars.as_str().into() });
        }
    }
    files
}

fn read_header(file: &mut File, text: &str) {
    let note = if let Some(name) = text.strip_prefix("rename to ") {
        file.path = unquoted(name);
        return;
    } else if let Some(name) = text.strip_prefix("rename from ") {
        format!("renamed from {}", unquoted(name))
    } else if let Some(mode) = text.strip_prefix("new file mode ") {
        if mode == "100644" { "new".into() } else { format!("new, with mode {mode}") }
    } else if text.starts_with("deleted file") {
        "deleted".into()
    } else if text.starts_with("Binary files ") {
        "binary".into()
    } else if text.starts_with("new mode ") {
        text.into()
    } else {
        return;
    };
    file.notes.push(note);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_numbered_on_both_sides_and_content_is_never_taken_for_a_header() {
        let patch = "diff --git a/a b.txt b/a b.txt\nindex 1..2 100644\n--- a/a b.txt\n+++ b/a b.txt\n\
            @@ -3,2 +7,2 @@ a + b\n same\n--- gone\n+diff --git a/x b/x\n\\ No newline at end of file\n";
        let [file] = &parse(patch)[..] else { panic!() };
        assert_eq!(file.path, "a b.txt");
        let lines = Vec::from_iter(file.lines[1..4].iter().map(|line| (line.old, line.new, &*line.text)));
        assert_eq!(
            lines,
            [(Some(3), Some(7), "same"), (Some(4), None, "-- gone"), (None, Some(8), "diff --git a/x b/x")]
        );
    }

    #[test]
    fn quoted_names_renames_and_binary_files_are_named() {
        let patch = "diff --git \"a/\\303\\244\\\"\" \"b/\\303\\244\\\"\"\nnew file mode 100644\nBinary files a and b differ\n\
            diff --git a/old b/much newer\nrename from old\nrename to much newer\n";
        let files =
            Vec::from_iter(parse(patch).into_iter().map(|file| format!("{}: {}", file.path, file.notes.join(", "))));
        assert_eq!(files, ["ä\": new, binary", "much newer: renamed from old"]);
    }
}

#[cfg(test)]
mod fuzz {
    use proptest::prelude::*;
    use shiftwork_testkit::fuzz::{config, damaged};

    use super::*;

    const PATCH: &str =
        "diff --git \"a/\\303\\244\" \"b/\\303\\244\"\nrename from a\nrename to b\n@@ -3,2 +7,2 @@\n a\n-b\n+c\n";
    const PIECES: &[&str] = &["\n", "diff --git ", "@@ ", "\"", "\\", "+", "-", "4294967295", " "];

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn no_damage_hides_a_later_file(patch in damaged(&[PATCH], PIECES)) {
            let files = parse(&format!("{patch}\ndiff --git a/last b/last\n@@ -0,0 +1 @@\n+line\n"));
            prop_assert_eq!(files.last().map(|file| (&*file.path, file.count(Kind::Added))), Some(("last", 1)));
        }
    }
}
