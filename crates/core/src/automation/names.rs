//! What a project's entries are called, and how to know that one is ours.

use super::{Options, Routine};
use crate::Config;
use crate::remote::Hosted;
use crate::text::fingerprint;

const PREFIX: &str = "lisa-auto";
const STAMP: &str = "shiftwork automation";
const MAX_PROJECT_CHARS: usize = 80;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Names {
    /// Lower-case letters, digits and single hyphens, such as `acme-web`.
    pub project: String,
    /// Tells `acme/web-admin` from `acme-web/admin`, whose names are the same.
    id: String,
}

impl Names {
    /// `address` is the remote's. If it is a path and the config names no owner, a digest of the path stands in.
    pub fn new(address: &str, repository: &str, config: &Config) -> Self {
        let configured = || config.hubs().find_map(|(_, hub)| hub.org.clone().zip(hub.repo.clone()));
        match Hosted::parse(address).map(|hosted| (hosted.owner, hosted.name)).or_else(configured) {
            Some((owner, name)) => {
                let id = fingerprint([owner.to_lowercase(), name.to_lowercase()]);
                Self { project: slug(&format!("{owner}-{name}")).unwrap_or_else(|| id.clone()), id }
            }
            None => {
                let id = fingerprint([address]);
                Self { project: slug(&format!("local-{}-{repository}", &id[..6])).unwrap_or_default(), id }
            }
        }
    }

    pub fn of(&self, routine: Routine) -> String {
        format!("{PREFIX}-{}-{}", self.project, routine.as_str())
    }

    /// For what a scheduler's entries have in common, such as the image that they run in.
    pub fn shared(&self) -> String {
        format!("{PREFIX}-{}-shared", self.project)
    }

    /// For the folder of the jobs' variables, outcomes and logs.
    pub fn folder(&self) -> String {
        format!("{}-{}", self.project, &self.id[..6])
    }

    /// Every name that setup may have used.
    pub fn all(&self) -> Vec<String> {
        Routine::ALL.into_iter().map(|routine| self.of(routine)).chain([self.shared()]).collect()
    }

    pub(super) fn stamp(&self, options: Options) -> String {
        let Options { auto_start_prds, auto_start_tickets, service, workers } = options;
        format!(
            "{STAMP} {} auto-start-prds={auto_start_prds} auto-start-tickets={auto_start_tickets} \
             service={service} workers={workers}",
            self.id
        )
    }

    /// The options that an entry was set up with. `None` if Shiftwork did not write it for this project.
    pub fn recognise(&self, text: &str) -> Option<Options> {
        let stamp = text.split_once(&format!("{STAMP} {} ", self.id))?.1.lines().next()?;
        let value = |key: &str| stamp.split_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='));
        Some(Options {
            auto_start_prds: value("auto-start-prds") == Some("true"),
            auto_start_tickets: value("auto-start-tickets") == Some("true"),
            service: value("service") == Some("true"),
            workers: value("workers").and_then(|count| count.parse().ok()).unwrap_or(1),
        })
    }
}

fn slug(text: &str) -> Option<String> {
    let words: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug: String = words.join("-").to_lowercase().chars().take(MAX_PROJECT_CHARS).collect();
    (!slug.is_empty()).then(|| slug.trim_end_matches('-').into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(address: &str) -> Names {
        Names::new(address, "web", &Config::default())
    }

    #[test]
    fn a_name_includes_the_owner_however_the_remote_is_spelled() {
        let names = named("git@github.com:Acme/web.git");
        assert_eq!(names, named("https://github.com/acme/web"));
        assert_eq!(names.of(Routine::IntakePrd), "lisa-auto-acme-web-intake-prd");
        assert_ne!(named("/srv/a/web.git").project, named("/srv/b/web.git").project);
    }

    #[test]
    fn a_project_whose_names_are_the_same_is_told_apart_by_its_stamp() {
        let [ours, theirs] =
            ["acme/web-admin", "acme-web/admin"].map(|path| named(&format!("https://github.com/{path}")));
        let options = Options { auto_start_prds: true, workers: 3, ..Options::default() };
        let text = format!("<!-- {} -->\nrest", ours.stamp(options));
        assert_eq!(ours.all(), theirs.all());
        assert_eq!((ours.recognise(&text), theirs.recognise(&text)), (Some(options), None));
    }
}
