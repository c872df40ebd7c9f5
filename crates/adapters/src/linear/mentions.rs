//! Mentions in a comment's Markdown. The schema does not say how they are written, so each form in use is read.

use std::sync::LazyLock;

use shiftwork_core::pattern::{Captures, Regex};
use shiftwork_core::role::same_name;

use super::history::People;
use crate::mention;

/// Code, which is left as it is, or a mention.
static FORMS: LazyLock<Regex> = LazyLock::new(|| {
    let profile = r"https://linear\.app/[^/\s]+/profiles/";
    let forms = [
        r"(?s:```.*?```)|`[^`\n]+`".to_owned(),
        r"@\[(?<label>[^\]\n]+)\]\((?<id>[^)\s]+)\)".to_owned(),
        format!(r"\[[^\]\n]*\]\(<?{profile}(?<linked>[^)>\s/?#]+)>?\)"),
        format!(r"<{profile}(?<bracketed>[^>\s/?#]+)>"),
        format!(r"{profile}(?<bare>[\w%.-]*\w)"),
        r"\B@(?<word>\w(?:[\w.-]*\w)?)".to_owned(),
    ];
    Regex::new(&forms.join("|")).unwrap()
});

impl People<'_> {
    pub fn spell_mentions(self, body: &str) -> String {
        let mut spelt = String::new();
        let mut at = 0;
        while let Some(found) = FORMS.get().captures_at(body, at) {
            let whole = found.get_match();
            spelt.push_str(&body[at..whole.start()]);
            at = whole.end();
            match found.name("word") {
                Some(word) => {
                    let name = self.full_name_at(&body[word.start()..]).unwrap_or(word.as_str());
                    at = word.start() + name.len();
                    // A typed `@shiftwork` looks just like a mention, and means what it says.
                    let is_ours = self.is_our_name(name) || same_name(&format!("@{name}"), mention::US);
                    spelt.push_str(&spell(is_ours, name));
                }
                None => spelt.push_str(&self.marked_up(&found).unwrap_or_else(|| whole.as_str().into())),
            }
        }
        spelt + &body[at..]
    }

    fn marked_up(self, found: &Captures<'_>) -> Option<String> {
        if let (Some(id), Some(label)) = (found.name("id"), found.name("label")) {
            return Some(spell(id.as_str() == self.viewer.id, label.as_str()));
        }
        let name =
            ["linked", "bracketed", "bare"].iter().find_map(|form| found.name(form))?.as_str().replace("%20", " ");
        Some(spell(self.is_our_name(&name), &name))
    }

    /// The longest name of several words that `text` starts with, among those of the members.
    fn full_name_at(self, text: &str) -> Option<&str> {
        let names = self.members.values().flat_map(|member| [&member.name, &member.display_name]);
        let starts = |name: &&String| {
            text.strip_prefix(name.as_str()).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
        };
        let names = names.chain([&self.viewer.display_name]).filter(|name| name.contains(' '));
        names.filter(starts).map(|name| &text[..name.len()]).max_by_key(|name| name.len())
    }

    /// A username is unique, so another member's wins over our full name.
    fn is_our_name(self, name: &str) -> bool {
        let is_full_name = self.members.get(&self.viewer.id).is_some_and(|us| same_name(&us.name, name));
        let is_username = self.members.values().any(|member| same_name(&member.display_name, name));
        same_name(&self.viewer.display_name, name) || (is_full_name && !is_username)
    }
}

fn spell(is_ours: bool, name: &str) -> String {
    if is_ours { mention::US.into() } else { mention::of_other(name) }
}

#[cfg(test)]
mod tests {
    use super::super::model::{Member, Viewer};
    use super::*;

    #[test]
    fn each_form_of_a_mention_becomes_one_word() {
        let member = |id: &str, username: &str, name: &str| {
            let member = Member {
                id: id.into(),
                display_name: username.into(),
                name: name.into(),
                email: String::new(),
                guest: false,
                app: false,
            };
            (id.to_owned(), member)
        };
        let members = [member("1", "robot", "Build Robot"), member("2", "ana", "Ana María Ruiz")].into();
        let viewer = Viewer { id: "1".into(), display_name: "robot".into(), app: false };
        let people = People { viewer: &viewer, members: &members };
        let cases = [
            ("@robot, go on. @Robot.", "@shiftwork, go on. @shiftwork."),
            ("@shiftwork @robots @robot-two @ana", "@shiftwork @robots @robot-two @ana"),
            ("@Build Robot, @Build Robots, @Ana María Ruiz", "@shiftwork, @Build Robots, @Ana-María-Ruiz"),
            ("@[Build Robot](1) @[Ana María Ruiz](2)", "@shiftwork @Ana-María-Ruiz"),
            ("@[Shiftwork](2)", "@Shiftwork-namesake"),
            ("https://linear.app/acme/profiles/robot. <https://linear.app/acme/profiles/ana>", "@shiftwork. @ana"),
            ("[robot](https://linear.app/acme/profiles/Build%20Robot)", "@shiftwork"),
            ("[Bo](<https://linear.app/acme/profiles/Bo%20Li>)", "@Bo-Li"),
            ("`@robot` me@robot\n```\n@robot\n```", "`@robot` me@robot\n```\n@robot\n```"),
        ];
        for (written, expected) in cases {
            assert_eq!(people.spell_mentions(written), expected);
        }
    }
}
