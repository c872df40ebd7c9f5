//! Finding a Backlog.md project in a commit, and reading its config file.

use std::path::Path;

use serde::de::DeserializeOwned;
use shiftwork_core::config::FilesConfig;
use shiftwork_core::text::{one_line, printable};
use shiftwork_core::{Error, Result};
use shiftwork_git::Repo;
use shiftwork_lease::Oid;

use super::Backlog;
use crate::files::conventions::pathspec;
use crate::files::layout::{Layout, fold};

const ROOT_FILE: &str = "backlog.config.yml";
/// Where Backlog.md looks for its config file, in its order.
pub const PLACES: [&str; 5] =
    [ROOT_FILE, "backlog/config.yml", "backlog/config.yaml", ".backlog/config.yml", ".backlog/config.yaml"];
const USUAL_DIR: &str = "backlog";
const PRIORITIES: [&str; 3] = ["high", "medium", "low"];
const TYPES: [&str; 7] = ["bug", "feature", "enhancement", "task", "chore", "docs", "spike"];
const MAX_DIGITS: usize = 20;

impl Backlog {
    pub fn at(repo: &Repo, commit: &Oid, config: &FilesConfig) -> Result<Self> {
        let stated = (config.dir != FilesConfig::default().dir).then(|| pathspec(&config.dir));
        let stated = stated.as_deref().map(|dir| dir.strip_suffix("/tasks").unwrap_or(dir));
        let places: Vec<_> = match stated {
            Some(dir) => {
                let above = Path::new(dir).ancestors().skip(1).map(|above| above.join(ROOT_FILE).display().to_string());
                ["yml", "yaml"].map(|extension| format!("{dir}/config.{extension}")).into_iter().chain(above).collect()
            }
            None => PLACES.map(String::from).into(),
        };
        let texts = repo.read_files(&places.iter().map(|path| (commit, path.as_str())).collect::<Vec<_>>())?;
        let found = places.into_iter().zip(texts).find_map(|(path, bytes)| Some((path, bytes?)));
        let (path, bytes) = found.unzip();
        Self::read(path, &String::from_utf8_lossy(&bytes.unwrap_or_default()), stated)
    }

    /// From the config file at `path`, if there is one. `stated` is the project's folder, if the user has named it.
    pub(super) fn read(path: Option<String>, text: &str, stated: Option<&str>) -> Result<Self> {
        let file = File::new(path.as_deref().unwrap_or_default(), text);
        let beside = path.as_deref().and_then(|path| Some(path.rsplit_once('/')?.0));
        let dir = match stated.or(beside) {
            Some(dir) => dir.to_owned(),
            None => file.get::<String>("backlog_directory")?.map_or(USUAL_DIR.into(), |dir| pathspec(&dir)),
        };
        let list = |key: &str, usual: &[&str]| -> Result<Vec<String>> {
            let own = file.get::<Vec<String>>(key)?.filter(|list| !list.is_empty());
            Ok(own.unwrap_or_else(|| usual.iter().map(|word| (*word).to_owned()).collect()))
        };
        let prefix = file.get::<String>("task_prefix")?.filter(|prefix| !prefix.is_empty()).unwrap_or("task".into());
        if !prefix.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            return Err(file.error("`task_prefix` must be letters only"));
        }
        Ok(Self {
            tasks_dir: format!("{dir}/tasks"),
            completed_dir: format!("{dir}/completed"),
            prefix: prefix.to_lowercase() + "-",
            digits: file.get("zero_padded_ids")?.unwrap_or(0).min(MAX_DIGITS),
            statuses: list("statuses", &[])?,
            default_status: file.get("default_status")?,
            priorities: list("priorities", &PRIORITIES)?,
            types: list("types", &TYPES)?,
            file: path.clone(),
        })
    }
}

/// Backlog.md reads its config key by key, so one that is not YAML as a whole can be in use.
struct File<'a> {
    path: &'a str,
    as_frontmatter: String,
}

impl<'a> File<'a> {
    fn new(path: &'a str, text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').trim_start().trim_start_matches("---");
        Self { path, as_frontmatter: format!("---\n{text}\n---\n") }
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let layout = Layout::of(&self.as_frontmatter).map_err(|flaw| self.error(&flaw.cause))?;
        let mut entries = layout.iter().flat_map(|layout| &layout.entries);
        let Some(entry) = entries.rfind(|entry| fold(entry.key) == fold(key)) else { return Ok(None) };
        let lines: Vec<_> = [entry.value].into_iter().chain(entry.rest.iter().map(|line| line.text)).collect();
        serde_saphyr::from_str(&lines.join("\n")).map_err(|error| {
            let said = error.to_string();
            self.error(&format!("`{key}` cannot be read: {}", one_line(said.lines().next().unwrap_or_default(), 160)))
        })
    }

    fn error(&self, cause: &str) -> Error {
        Error::misconfigured(format!("{}: {cause}", printable(self.path))).hint("Mend it on the base branch.")
    }
}
