//! Telling the conflict markers that git left from text that only shows some.

const USUAL_LENGTH: usize = 7;
/// `conflict-marker-size` can shorten them.
const SHORTEST: usize = 3;
/// What git calls the other side when that is no branch or commit.
const FIXED_LABELS: &[&str] =
    &["Stashed changes", "theirs", "local", "HEAD", "FETCH_HEAD", "MERGE_HEAD", "ORIG_HEAD", "stash", "empty tree"];

/// The lines of `text` that git may have written as markers.
///
/// If git is known to have had a conflict in the file, any piece of one counts. Otherwise it takes an end marker with
/// a label that git would give here, where `is_ref` says which names the repository has had.
pub fn lines<'t>(path: &str, text: &'t str, conflicted: bool, is_ref: impl Fn(&str) -> bool) -> Vec<&'t str> {
    let underlines_headings = [".md", ".rst", ".adoc"].iter().any(|extension| path.ends_with(extension));
    let mut opened = None;
    let mut found = vec![];
    for line in text.lines() {
        let Some((sign, length, label)) = marker(line) else { continue };
        let is_long = length >= USUAL_LENGTH;
        let counts = match sign {
            '=' => conflicted && length == USUAL_LENGTH && label.is_empty() && !underlines_headings,
            '>' => (conflicted && is_long) || ((is_long || opened == Some(length)) && is_git_label(label, &is_ref)),
            _ => conflicted && is_long,
        };
        if sign == '<' {
            opened = Some(length);
        }
        if counts {
            found.push(line);
        }
    }
    found
}

fn marker(line: &str) -> Option<(char, usize, &str)> {
    let sign = line.chars().next().filter(|sign| "<>|=".contains(*sign))?;
    let rest = line.trim_start_matches(sign);
    let length = line.len() - rest.len();
    (length >= SHORTEST && (rest.is_empty() || rest.starts_with(' '))).then_some((sign, length, rest.trim()))
}

fn is_git_label(label: &str, is_ref: impl Fn(&str) -> bool) -> bool {
    let label = label.trim_start_matches("parent of ");
    let name = label.split(['~', '^', '@', ':']).next().unwrap_or_default();
    let word = name.split(' ').next().unwrap_or_default().trim_end_matches('.');
    let is_commit = word.len() >= 4 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    FIXED_LABELS.contains(&name) || is_commit || (!name.is_empty() && is_ref(name))
}
