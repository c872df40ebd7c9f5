//! Finding the secrets that a range adds, and masking them.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::{self, Read};
use std::path::Path;

use shiftwork_core::change::lfs::Pointer;
use shiftwork_core::change::{Finding, MASK, Rule, Screen};
use shiftwork_core::secrets::{Found, SecretKind, mask};
use shiftwork_core::{Error, Result};
use shiftwork_lease::Oid;

use super::{Range, Screening};
use crate::Repo;
use crate::lfs::LfsStore;
use crate::tree::{Edit, File, GITLINK, text};

/// A file in Git LFS is read this much at a time. A larger one with a secret is left out, and not masked.
const WINDOW_BYTES: usize = 16 << 20;
/// No secret is longer, so each lies whole in one window.
const OVERLAP_BYTES: usize = 64 << 10;

/// A secret in a blob or a name.
struct Hit {
    found: Found,
    value: Vec<u8>,
    /// What `value` is an encoding of.
    decoded: Option<Vec<u8>>,
    line: usize,
}

impl Hit {
    /// It is no news if the repository has it in either of these.
    fn forms(&self) -> impl Iterator<Item = &Vec<u8>> {
        [&self.value].into_iter().chain(&self.decoded)
    }

    fn is_among(&self, new_values: &BTreeSet<Vec<u8>>) -> bool {
        self.forms().all(|form| new_values.contains(form))
    }
}

fn hits(screen: &Screen, bytes: &[u8]) -> Vec<Hit> {
    let mut line = 1;
    let mut counted = 0;
    let hit = |found: Found| {
        line += memchr::memchr_iter(b'\n', &bytes[counted..found.range.start]).count();
        counted = found.range.start;
        let value = &bytes[found.range.clone()];
        Hit { decoded: screen.secrets.decoded(value), value: value.into(), found, line }
    };
    screen.secrets.find(bytes).into_iter().map(hit).collect()
}

/// Gives `look` each window of a file, with how many of its bytes the next window does not have.
fn read_windows(path: &Path, mut look: impl FnMut(&[u8], usize)) -> Result<()> {
    let mut read = || -> io::Result<()> {
        let mut file = fs::File::open(path)?;
        let mut window = vec![];
        loop {
            let room = WINDOW_BYTES - window.len();
            if (&mut file).take(room as u64).read_to_end(&mut window)? < room {
                look(&window, window.len());
                return Ok(());
            }
            look(&window, WINDOW_BYTES - OVERLAP_BYTES);
            window.drain(..WINDOW_BYTES - OVERLAP_BYTES);
        }
    };
    read().map_err(Error::io(path))
}

/// The range of each is within its own window.
fn hits_in_file(screen: &Screen, path: &Path) -> Result<Vec<Hit>> {
    let mut all = vec![];
    let mut lines_before = 0;
    read_windows(path, |window, own| {
        let found = hits(screen, window).into_iter().filter(|hit| hit.found.range.start < own);
        all.extend(found.map(|hit| Hit { line: hit.line + lines_before, ..hit }));
        lines_before += memchr::memchr_iter(b'\n', &window[..own]).count();
    })?;
    Ok(all)
}

/// The blob that takes the place of one with `hits`, or `None` if it cannot be masked. `content` is its file in LFS.
fn masked_blob(repo: &Repo, blob: &Oid, content: Option<&Path>, hits: &[Hit]) -> Result<Option<Oid>> {
    let found: Vec<_> = hits.iter().map(|hit| hit.found.clone()).collect();
    let Some(path) = content else {
        let bytes = repo.git(["cat-file", "blob", blob.as_str()]).bytes()?;
        return repo.write_blob(&mask(&bytes, &found, MASK)).map(Some);
    };
    if fs::metadata(path).map_err(Error::io(path))?.len() >= WINDOW_BYTES as u64 {
        return Ok(None);
    }
    let pointer = LfsStore::of(repo).put(&mask(&fs::read(path).map_err(Error::io(path))?, &found, MASK)[..])?;
    repo.write_blob(pointer.to_string().as_bytes()).map(Some)
}

/// Reads the changes at the places `to_read`, and adds a finding and an edit for each that holds a new secret.
pub(super) fn judge(
    Range { repo, screen, .. }: &Range<'_>,
    commits: &mut [Screening],
    to_read: &[(usize, usize)],
    upstream: &[Oid],
    pointers: &HashMap<Oid, Pointer>,
) -> Result<()> {
    let store = LfsStore::of(repo);
    let content = |blob: &Oid| pointers.get(blob).map(|pointer| store.path(pointer)).filter(|path| path.is_file());
    let changes = || to_read.iter().map(|(at, index)| &commits[*at].changes[*index]);
    let blobs: BTreeSet<Oid> = changes().filter_map(|change| Some(change.new.as_ref()?.blob.clone())).collect();
    let names = blobs.iter().map(Oid::to_string);
    let found = repo.map_blobs(names, u64::MAX, |blob| hits(screen, blob.bytes().unwrap_or_default()))?;
    let mut in_blobs: HashMap<Oid, Vec<Hit>> = HashMap::new();
    // A pointer with a secret among its own lines must not be mended by masking the content.
    let mut unmaskable = BTreeSet::new();
    for (blob, mut hits) in blobs.into_iter().zip(found) {
        if let Some(path) = content(&blob) {
            unmaskable.extend((!hits.is_empty()).then(|| blob.clone()));
            hits.extend(hits_in_file(screen, &path)?);
        }
        if !hits.is_empty() {
            in_blobs.insert(blob, hits);
        }
    }
    let new_names = changes().filter(|change| change.known.is_empty()).flat_map(|change| hits(screen, &change.path));
    let new_names: Vec<_> = new_names.collect();
    let mut new_values: BTreeSet<_> =
        in_blobs.values().flatten().chain(&new_names).flat_map(Hit::forms).cloned().collect();
    let with_hits = changes().filter(|change| change.new.as_ref().is_some_and(|new| in_blobs.contains_key(&new.blob)));
    let earlier_versions: BTreeSet<_> =
        with_hits.flat_map(|change| &change.known).filter(|file| file.mode != GITLINK).map(|file| &file.blob).collect();
    forget_those_in(repo, earlier_versions.iter().map(|blob| blob.to_string()), &mut new_values)?;
    for path in earlier_versions.into_iter().filter_map(content) {
        read_windows(&path, |window, _| forget(window, &mut new_values))?;
    }
    forget_those_upstream(repo, upstream, &mut new_values)?;
    if new_values.is_empty() {
        return Ok(());
    }
    in_blobs.values_mut().for_each(|hits| hits.retain(|hit| hit.is_among(&new_values)));

    let mut masked: HashMap<Oid, Option<Oid>> = unmaskable.into_iter().map(|blob| (blob, None)).collect();
    for (at, index) in to_read {
        let Screening { changes, findings, edits, .. } = &mut commits[*at];
        let change = &changes[*index];
        let Some(new) = &change.new else { continue };
        let path = text(&change.path);
        if change.known.is_empty() && hits(screen, &change.path).iter().any(|hit| hit.is_among(&new_values)) {
            findings.push(screen.finding(&path, Rule::SecretInName));
            edits.push(change.undo());
        } else if let Some(hits @ [first, ..]) = in_blobs.get(&new.blob).map(Vec::as_slice) {
            findings.push(Finding { line: Some(first.line), ..screen.finding(&path, Rule::Secret(first.found.kind)) });
            if !masked.contains_key(&new.blob) {
                masked.insert(new.blob.clone(), masked_blob(repo, &new.blob, content(&new.blob).as_deref(), hits)?);
            }
            edits.push(match masked[&new.blob].clone() {
                Some(blob) => (change.path.clone(), Edit::Put(File { mode: new.mode.clone(), blob })),
                None => change.undo(),
            });
        }
    }
    Ok(())
}

fn forget(bytes: &[u8], values: &mut BTreeSet<Vec<u8>>) {
    values.retain(|value| memchr::memmem::find(bytes, value).is_none());
}

fn forget_those_in(repo: &Repo, blobs: impl Iterator<Item = String>, values: &mut BTreeSet<Vec<u8>>) -> Result<()> {
    if values.is_empty() {
        return Ok(());
    }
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
