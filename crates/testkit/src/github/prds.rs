//! What people do to PRDs, which are issues with the default PRD labels. Comments, edits and closing are an issue's.

use shiftwork_core::prd::{PrdNames, PrdRole};

use super::{FakeGitHub, Person};

impl Person<'_> {
    pub fn file_prd(&self, title: &str, markdown: &str, role: PrdRole) -> u64 {
        self.file(title, markdown, PrdNames::default().name(role).as_slice())
    }

    pub fn give_prd_role(&self, number: u64, role: PrdRole) {
        let names = PrdNames::default();
        PrdRole::NAMED.into_iter().filter_map(|old| names.name(old)).for_each(|name| self.unlabel(number, name));
        names.name(role).into_iter().for_each(|name| self.label(number, name));
    }
}

impl FakeGitHub {
    /// Defines the default PRD labels, as `setup-github` would.
    pub fn define_prd_labels(&self) {
        let names = PrdNames::default();
        self.member().define_labels(&PrdRole::NAMED.map(|role| names.name(role).expect("a default name")));
    }

    /// What its labels say, also if it is closed.
    #[track_caller]
    pub fn prd_role(&self, number: u64) -> PrdRole {
        PrdNames::default().role_of(&self.issue(number).labels)
    }
}
