//! What a private home folder holds of the user's: links to the toolchains, and their settings.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use shiftwork_core::sandbox::Access;
use shiftwork_core::sandbox::programs::Anchors;

use super::grants::{Grants, real};

/// Tools install into these, and into each folder on `PATH` that is as near the top of the home folder.
const INSTALLED_INTO: [&str; 2] = [".local/share/uv/python", ".local/share/pnpm"];
const USER_PACKAGES: &str = ".local/lib";
/// Lists the links that were made last, so that one is removed when the config no longer asks for it.
const LINKS_MADE: &str = ".shiftwork-links.json";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Furnishing {
    users_home: PathBuf,
    /// Relative to either home folder, as are the next.
    links: Vec<PathBuf>,
    /// Each is the sandbox's own, so that it can be installed into, and has a link for each entry of the user's.
    pub open_folders: Vec<PathBuf>,
    pub files: Vec<(PathBuf, String)>,
    /// Each with its target.
    other_links: Vec<(PathBuf, PathBuf)>,
}

impl Furnishing {
    pub fn new(grants: &Grants, anchors: Anchors<'_>, on_path: &[PathBuf], mut files: Vec<(PathBuf, String)>) -> Self {
        let Some(home) = anchors.home else { return Self { files, ..Self::default() } };
        let mut furnishing = Self { users_home: home.into(), ..Self::default() };
        let Self { links, open_folders, .. } = &mut furnishing;
        let in_project = |path: &Path| path.starts_with(anchors.checkout) && !home.starts_with(anchors.checkout);
        for path in grants.named.iter().filter(|path| !in_project(path)) {
            let Ok(inside) = path.strip_prefix(home) else { continue };
            if links.iter().chain(&*open_folders).any(|above| inside.starts_with(above)) {
                continue;
            }
            let is_installed_into = INSTALLED_INTO.iter().any(|known| inside == Path::new(known))
                || (on_path.contains(path) && inside.components().count() <= 2);
            if inside.as_os_str().is_empty() {
                links.extend(names_in(home).map(PathBuf::from));
            } else if grants.policy.access(&real(path)) == Access::Write {
                links.push(inside.into());
            } else if inside == Path::new(USER_PACKAGES) {
                open_folders.extend(names_in(path).map(|python| inside.join(python).join("site-packages")));
            } else if is_installed_into {
                open_folders.push(inside.into());
            } else {
                links.push(inside.into());
            }
        }
        // The user has let the real one in.
        files.retain(|(file, _)| !links.iter().any(|link| file.starts_with(link)));
        Self { files, ..furnishing }
    }

    /// Where the user has let the real folder in, a link would take the place of the real file.
    pub fn add_links(&mut self, links: &[(PathBuf, PathBuf)]) {
        let is_free = |(path, _): &&(PathBuf, PathBuf)| !self.links.iter().any(|link| path.starts_with(link));
        self.other_links.extend(links.iter().filter(is_free).cloned());
    }

    /// This runs inside the sandbox, where a link that an agent has left leads nowhere new.
    pub fn apply(&self, home: &Path) -> Result<(), String> {
        let mut in_folders = BTreeSet::new();
        for folder in &self.open_folders {
            // A store that is linked could not be added to.
            let names =
                names_in(&self.users_home.join(folder)).filter(|name| !name.starts_with('.') && name != "store");
            in_folders.extend(names.map(|name| folder.join(name)));
        }
        let wanted: BTreeSet<_> = self.links.iter().chain(&in_folders).cloned().collect();
        let made: BTreeSet<PathBuf> =
            read_plain(&home.join(LINKS_MADE)).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        for link in made.difference(&wanted).map(|inside| home.join(inside)).filter(|link| link.is_symlink()) {
            let _ = fs::remove_file(link);
        }
        // A tool that misses one of these says so itself.
        for folder in &self.open_folders {
            let _ = fs::create_dir_all(home.join(folder));
        }
        for inside in &in_folders {
            // What has been installed in its place stays.
            let _ = symlink(self.users_home.join(inside), home.join(inside));
        }
        for inside in &self.links {
            let _ = put_link(&home.join(inside), &self.users_home.join(inside));
        }
        for (link, target) in &self.other_links {
            put_link(&home.join(link), target).map_err(|error| format!("{}: {error}", link.display()))?;
        }
        let list = (LINKS_MADE.into(), serde_json::to_string(&wanted).unwrap_or_default());
        for (path, text) in self.files.iter().chain([&list]) {
            let path = home.join(path);
            if read_plain(&path).as_ref() != Some(text) {
                let written = clear(&path).and_then(|()| fs::write(&path, text));
                written.map_err(|error| format!("{}: {error}", path.display()))?;
            }
        }
        Ok(())
    }
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok())
}

/// Reading a pipe would never end.
fn read_plain(path: &Path) -> Option<String> {
    fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file).and_then(|_| fs::read_to_string(path).ok())
}

fn put_link(link: &Path, target: &Path) -> io::Result<()> {
    if fs::read_link(link).is_ok_and(|known| known == target) {
        return Ok(());
    }
    clear(link).and_then(|()| symlink(target, link))
}

/// Leaves nothing at `path`, and a folder above it.
fn clear(path: &Path) -> io::Result<()> {
    shiftwork_git::remove_path(path).map_err(io::Error::other)?;
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
