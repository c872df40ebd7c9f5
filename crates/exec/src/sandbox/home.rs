//! What a private home folder holds of the user's: links to the toolchains, and their settings.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use shiftwork_core::sandbox::programs::Anchors;

use super::grants::Grants;

/// A tool installs into these, so the folder is the sandbox's own and each entry in it is a link.
const INSTALLED_INTO: [&str; 5] = ["bin", ".local/bin", ".cargo/bin", "go/bin", ".local/share/uv/python"];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Furnishing {
    users_home: PathBuf,
    /// Relative to either home folder.
    links: Vec<PathBuf>,
    pub files: Vec<(PathBuf, String)>,
    /// Each with its target.
    pub other_links: Vec<(PathBuf, PathBuf)>,
}

impl Furnishing {
    pub fn new(grants: &Grants, anchors: Anchors<'_>, mut files: Vec<(PathBuf, String)>) -> Self {
        let Some(home) = anchors.home else { return Self { files, ..Self::default() } };
        let mut links: Vec<PathBuf> = vec![];
        let in_project = |path: &Path| path.starts_with(anchors.checkout) && !home.starts_with(anchors.checkout);
        for path in grants.named.iter().filter(|path| !in_project(path)) {
            let Ok(inside) = path.strip_prefix(home) else { continue };
            if links.last().is_some_and(|above| inside.starts_with(above)) {
                continue;
            }
            if inside.as_os_str().is_empty() {
                let entries = fs::read_dir(home).into_iter().flatten().flatten();
                links = entries.map(|entry| entry.file_name().into()).collect();
                break;
            }
            links.push(inside.into());
        }
        // The user has let the real one in.
        files.retain(|(file, _)| !links.iter().any(|link| file.starts_with(link)));
        Self { users_home: home.into(), links, files, other_links: vec![] }
    }

    /// The place in the private home that stands for a folder on `PATH`.
    pub fn twin_of(&self, folder: &Path, anchors: Anchors<'_>) -> Option<PathBuf> {
        let inside = folder.strip_prefix(anchors.home?).ok()?;
        INSTALLED_INTO.iter().any(|known| inside == Path::new(known)).then(|| inside.into())
    }

    /// This runs inside the sandbox, where a link that an agent has left leads nowhere new.
    pub fn apply(&self, home: &Path) -> Result<(), String> {
        for inside in self.links.iter().chain(self.files.iter().map(|(path, _)| path)).filter(|path| path.is_relative())
        {
            // It was made for a `sandbox.read` that is gone.
            let stale = inside.ancestors().skip(1).map(|above| home.join(above)).filter(|above| above.is_symlink());
            stale.for_each(|link| drop(fs::remove_file(link)));
        }
        for inside in &self.links {
            let target = self.users_home.join(inside);
            let link = home.join(inside);
            // A tool that misses its link says so itself.
            if INSTALLED_INTO.iter().any(|known| inside == Path::new(known)) {
                let _ = fs::create_dir_all(&link);
                for entry in fs::read_dir(&target).into_iter().flatten().flatten() {
                    if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                        let _ = symlink(entry.path(), link.join(entry.file_name()));
                    }
                }
            } else {
                let _ = put_link(&link, &target);
            }
        }
        for (link, target) in &self.other_links {
            put_link(link, target).map_err(|error| format!("{}: {error}", link.display()))?;
        }
        for (path, text) in &self.files {
            let path = home.join(path);
            if path.is_symlink() || fs::read_to_string(&path).ok().as_ref() != Some(text) {
                let written = clear(&path).and_then(|()| fs::write(&path, text));
                written.map_err(|error| format!("{}: {error}", path.display()))?;
            }
        }
        Ok(())
    }
}

fn put_link(link: &Path, target: &Path) -> io::Result<()> {
    if fs::read_link(link).is_ok_and(|known| known == target) {
        return Ok(());
    }
    clear(link).and_then(|()| symlink(target, link))
}

/// Leaves nothing at `path`, and a folder above it.
fn clear(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(meta) if meta.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => path.parent().map_or(Ok(()), fs::create_dir_all),
    }
}
