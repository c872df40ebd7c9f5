//! Finding the secrets that a range adds, and masking them.

use std::collections::{BTreeSet, HashMap};

use shiftwork_core::Result;
use shiftwork_core::change::{Finding, MASK, Rule, Screen};
use shiftwork_core::secrets::{Found, SecretKind, mask};
use shiftwork_lease::Oid;

use super::{Range, Screening};
use crate::Repo;
use crate::tree::{Edit, File, text};

/// A secret in a blob or a name.
struct Hit {
    found: Found,
    value: Vec<u8>,
    line: usize,
}

fn hits(screen: &Screen, bytes: &[u8]) -> Vec<Hit> {
    let mut line = 1;
    let mut counted = 0;
    let hit = |found: Found| {
        line += memchr::memchr_iter(b'\n', &bytes[counted..found.range.start]).count();
        counted = found.range.start;
        Hit { value: bytes[found.range.clone()].into(), found, line }
    };
    screen.secrets.find(bytes).into_iter().map(hit).collect()
}

/// Reads the changes at the places `to_read`, and adds a finding and an edit for each that holds a new secret.
pub(super) fn judge(
    Range { repo, screen, .. }: &Range<'_>,
    commits: &mut [Screening],
    to_read: &[(usize, usize)],
    upstream: &[Oid],
) -> Result<()> {
    let changes = || to_read.iter().map(|(at, index)| &commits[*at].changes[*index]);
    let blobs: BTreeSet<Oid> = changes().filter_map(|change| Some(change.new.as_ref()?.blob.clone())).collect();
    let names = blobs.iter().map(Oid::to_string);
    let found = repo.map_blobs(names, u64::MAX, |blob| hits(screen, blob.bytes().unwrap_or_default()))?;
    let mut in_blobs: HashMap<Oid, Vec<Hit>> =
        blobs.into_iter().zip(found).filter(|(_, hits)| !hits.is_empty()).collect();
    let new_names = changes().filter(|change| change.known.is_empty()).flat_map(|change| hits(screen, &change.path));
    let values = in_blobs.values().flatten().map(|hit| hit.value.clone()).chain(new_names.map(|hit| hit.value));
    let mut new_values: BTreeSet<_> = values.collect();
    let with_hits = changes().filter(|change| change.new.as_ref().is_some_and(|new| in_blobs.contains_key(&new.blob)));
    let earlier_versions: BTreeSet<_> =
        with_hits.flat_map(|change| &change.known).map(|file| file.blob.to_string()).collect();
    forget_those_in(repo, earlier_versions.into_iter(), &mut new_values)?;
    forget_those_upstream(repo, upstream, &mut new_values)?;
    if new_values.is_empty() {
        return Ok(());
    }
    in_blobs.values_mut().for_each(|hits| hits.retain(|hit| new_values.contains(&hit.value)));

    let mut masked: HashMap<Oid, Oid> = HashMap::new();
    for (at, index) in to_read {
        let Screening { changes, findings, edits, .. } = &mut commits[*at];
        let change = &changes[*index];
        let Some(new) = &change.new else { continue };
        let path = text(&change.path);
        if change.known.is_empty() && hits(screen, &change.path).iter().any(|hit| new_values.contains(&hit.value)) {
            findings.push(screen.finding(&path, Rule::SecretInName));
            edits.push(change.undo());
        } else if let Some(hits @ [first, ..]) = in_blobs.get(&new.blob).map(Vec::as_slice) {
            findings.push(Finding { line: Some(first.line), ..screen.finding(&path, Rule::Secret(first.found.kind)) });
            if !masked.contains_key(&new.blob) {
                let bytes = repo.git(["cat-file", "blob", new.blob.as_str()]).bytes()?;
                let found: Vec<_> = hits.iter().map(|hit| hit.found.clone()).collect();
                masked.insert(new.blob.clone(), repo.write_blob(&mask(&bytes, &found, MASK))?);
            }
            edits.push((
                change.path.clone(),
                Edit::Put(File { mode: new.mode.clone(), blob: masked[&new.blob].clone() }),
            ));
        }
    }
    Ok(())
}

fn forget_those_in(repo: &Repo, blobs: impl Iterator<Item = String>, values: &mut BTreeSet<Vec<u8>>) -> Result<()> {
    if values.is_empty() {
        return Ok(());
    }
    let forget = |bytes: &[u8], values: &mut BTreeSet<Vec<u8>>| {
        values.retain(|value| memchr::memmem::find(bytes, value).is_none());
    };
    repo.map_blobs(blobs, u64::MAX, |blob| forget(blob.bytes().unwrap_or_default(), values)).map(drop)
}

/// This alone reads the whole repository, and only once a secret has been found.
fn forget_those_upstream(repo: &Repo, upstream: &[Oid], values: &mut BTreeSet<Vec<u8>>) -> Result<()> {
    if values.is_empty() || upstream.is_empty() {
        return Ok(());
    }
    // A search goes by lines, so each file that has a value's longest line is then read whole.
    let longest_line = |value: &Vec<u8>| {
        let lines = value.split(|byte| b"\n\0".contains(byte));
        [lines.max_by_key(|line| line.len()).unwrap_or_default(), b"\n"].concat()
    };
    let patterns: Vec<u8> = values.iter().flat_map(longest_line).collect();
    let search = repo.git(["grep", "-l", "-z", "-a", "-F", "--no-recurse-submodules", "-f", "-"]);
    let files = search.args(upstream.iter().map(Oid::as_str)).args(["--"]).input(patterns).output()?.stdout;
    let names = files.split(|byte| *byte == 0).map(text).filter(|name| !name.is_empty() && !name.contains('\n'));
    forget_those_in(repo, names, values)
}

/// For a commit's author. A known value is left alone, since an account's name may well be one.
pub(super) fn without_tokens(screen: &Screen, who: &[u8]) -> Vec<u8> {
    let mut found = screen.secrets.find(who);
    found.retain(|found| found.kind != SecretKind::Known);
    mask(who, &found, "redacted")
}
