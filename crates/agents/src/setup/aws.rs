//! The one AWS profile that pays for Bedrock. The files that hold it often hold keys to other accounts too.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::read_json;

/// What the SDK needs of the user's files in order to log in as one profile.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Profile {
    pub config: String,
    pub credentials: String,
    /// The pages at which it logs in by single sign-on.
    start_urls: BTreeSet<String>,
    /// The files that it names.
    named_files: Vec<PathBuf>,
    /// The commands that it runs for its keys.
    pub commands: Vec<String>,
    /// It logs in with `aws login`.
    has_console_login: bool,
}

/// Those that a command line such as `aws configure export-credentials --profile sso` names.
pub(super) fn profiles_in(command: &str) -> impl Iterator<Item = &str> {
    let words = command.split([' ', '\t', '=', '"', '\'']).filter(|word| !word.is_empty());
    words.clone().zip(words.skip(1)).filter(|(option, _)| *option == "--profile").map(|(_, name)| name)
}

struct Section<'a> {
    /// The words between its brackets, such as `profile` and `work`.
    name: Vec<&'a str>,
    lines: Vec<&'a str>,
}

fn sections(text: &str) -> Vec<Section<'_>> {
    let mut sections: Vec<Section<'_>> = vec![];
    for line in text.trim_start_matches('\u{feff}').lines() {
        if let Some((name, _)) = line.trim_start().strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            let name = name.split_whitespace().map(|word| word.trim_matches(['"', '\''])).collect();
            sections.push(Section { name, lines: vec![line] });
        } else if let Some(section) = sections.last_mut().filter(|_| !line.trim_start().starts_with(['#', ';'])) {
            section.lines.push(line);
        }
    }
    sections
}

impl<'a> Section<'a> {
    fn settings(&self) -> impl Iterator<Item = (String, &'a str)> {
        let pairs = self.lines.iter().filter_map(|line| line.split_once('='));
        pairs.map(|(key, value)| (key.trim().to_lowercase(), value.trim()))
    }

    /// Its kind and its name. In the credentials file, and for `default`, the kind is left out.
    fn identity(&self) -> Option<(&'a str, &'a str)> {
        match self.name[..] {
            [name] => Some(("profile", name)),
            [kind, name] => Some((kind, name)),
            _ => None,
        }
    }
}

impl Profile {
    /// `names`, with the profiles, sessions and endpoints that they refer to.
    pub fn of(names: &[&str], config: &str, credentials: &str) -> Self {
        let files = [config, credentials].map(sections);
        let mut profile = Self::default();
        let mut wanted = BTreeSet::new();
        let mut pending = Vec::from_iter(names.iter().map(|name| ("profile", *name)));
        while let Some(next) = pending.pop() {
            let found = files.iter().flatten().filter(|section| section.identity() == Some(next));
            for (key, whole) in found.flat_map(Section::settings).filter(|_| !wanted.contains(&next)) {
                // A comment may follow it.
                let value = whole.split_whitespace().next().unwrap_or_default();
                match key.as_str() {
                    "credential_process" => {
                        pending.extend(profiles_in(whole).map(|name| ("profile", name)));
                        profile.commands.push(whole.into());
                    }
                    "login_session" => profile.has_console_login = true,
                    "source_profile" => pending.push(("profile", value)),
                    "sso_session" => pending.push(("sso-session", value)),
                    "services" => pending.push(("services", value)),
                    "sso_start_url" => drop(profile.start_urls.insert(value.into())),
                    "web_identity_token_file" | "ca_bundle" => profile.named_files.push(value.into()),
                    _ => {}
                }
            }
            wanted.insert(next);
        }
        [profile.config, profile.credentials] = files.map(|sections| {
            let kept = sections.iter().filter(|section| section.identity().is_some_and(|it| wanted.contains(&it)));
            kept.flat_map(|section| &section.lines).map(|line| format!("{line}\n")).collect()
        });
        profile
    }

    /// The files that it names, and its own tokens of single sign-on.
    pub fn files(&self, home: &Path) -> Vec<PathBuf> {
        let cached =
            fs::read_dir(home.join(".aws/sso/cache")).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_own =
            |file: &PathBuf| read_json(file)["startUrl"].as_str().is_some_and(|url| self.start_urls.contains(url));
        cached
            .filter(is_own)
            .chain(self.named_files.iter().cloned())
            .chain(self.has_console_login.then(|| home.join(".aws/login/cache")))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "[default]\nregion = a\n[profile work] # mine\r\nrole_arn = b\r\nsource_profile = base\r\n\
        [profile base]\nsso_session = corp\nsource_profile=work\n[sso-session corp]\nsso_start_url = https://corp.example\n\
        [profile production]\nregion = c\n";
    const CREDENTIALS: &str = "[production]\nkey = d\n[base]\nkey = e\n# old = f\n[default]\nkey = g\n";

    #[test]
    fn a_profile_comes_with_what_it_refers_to_and_nothing_else() {
        let profile = Profile::of(&["work"], CONFIG, CREDENTIALS);
        assert_eq!(
            profile.config,
            "[profile work] # mine\nrole_arn = b\nsource_profile = base\n[profile base]\nsso_session = corp\n\
             source_profile=work\n[sso-session corp]\nsso_start_url = https://corp.example\n"
        );
        assert_eq!(profile.credentials, "[base]\nkey = e\n");
        assert_eq!(Vec::from_iter(profile.start_urls), ["https://corp.example"]);
    }

    #[test]
    fn a_profile_that_a_credential_process_names_comes_along() {
        let config = "[default]\ncredential_process = aws configure export-credentials --profile=\"base\"\n";
        assert_eq!(Profile::of(&["default"], config, CREDENTIALS).credentials, "[base]\nkey = e\n[default]\nkey = g\n");
    }

    #[test]
    fn the_default_profile_has_no_kind_in_either_file() {
        let profile = Profile::of(&["default"], CONFIG, CREDENTIALS);
        assert_eq!([profile.config, profile.credentials], ["[default]\nregion = a\n", "[default]\nkey = g\n"]);
    }
}

#[cfg(test)]
mod fuzz {
    use proptest::prelude::*;
    use shiftwork_testkit::fuzz::{config, text};

    use super::*;

    const PIECES: &[&str] =
        &["\n", "\r\n", "[", "]", "[default]\n", "profile ", "source_profile = ", "default", "=", "#", "\"", " "];

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn a_profile_that_nothing_names_is_never_lent(settings in text(PIECES), above in text(PIECES), below in text(PIECES)) {
            let credentials = format!("{above}\n[production]\nkey = hidden\n{below}");
            prop_assert!(!Profile::of(&["default"], &settings, &credentials).credentials.contains("hidden"));
        }
    }
}
