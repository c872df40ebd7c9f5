//! One suite for each port, which all its adapters pass.
//!
//! An adapter's tests implement [`TrackerFixture`], [`SourceFixture`] or [`ForgeFixture`] and call the macro, in a
//! module of its own:
//!
//! ```text
//! mod contract {
//!     shiftwork_testkit::tracker_contract! {
//!         #[ignore = "interop: needs a Gitea server"]          // optional, put on every test
//!         fixture: super::Fixture::new(),                      // evaluated once for each test
//!         without: {                                           // optional
//!             dropped_items_are_told_from_finished_ones: "Gitea records no reason for closing",
//!         }
//!     }
//! }
//! ```
//!
//! A case under `without` makes no test at all, so it shows neither as passed nor under `--ignored`.

pub mod forge;
pub mod source;
pub mod tracker;

use shiftwork_lease::ItemId;

pub use forge::ForgeFixture;
pub use source::SourceFixture;
pub use tracker::TrackerFixture;

/// A title with whatever a query, a path, YAML or a shell could take for syntax.
pub const AWKWARD_TITLE: &str = r#"-x "Quoted": it's 100% #1 {a} & b\c ../é 日本語 🚀 $(id) OR 1=1"#;

/// Lines that must come back whole, also from a vendor that keeps Markdown in a format of its own.
const AWKWARD_LINES: [&str; 3] = [
    r#"She said "it's 100% done": é 日本語 🚀"#,
    "status: closed",
    r#"let path = "C:\new\table" && a < b; $(id) {{x}} %s"#,
];

pub fn awkward_body() -> String {
    let [first, second, code] = AWKWARD_LINES;
    format!("{first}\n\n---\n\n{second}\n\n```\n{code}\n```")
}

#[track_caller]
fn assert_awkward(text: &str) {
    for line in AWKWARD_LINES {
        assert!(text.contains(line), "{line:?} did not survive in {text:?}");
    }
}

fn sorted(ids: impl IntoIterator<Item = ItemId>) -> Vec<ItemId> {
    let mut ids: Vec<_> = ids.into_iter().collect();
    ids.sort();
    ids
}

#[track_caller]
fn unsupported(what: &str) -> ! {
    panic!("this fixture cannot {what}: implement that, or name the case under `without`")
}

#[doc(hidden)]
#[macro_export]
macro_rules! contract_cases {
    // `$d` is a dollar sign, which the inner macro needs for its own variable.
    (
        ($d:tt) $suite:ident [$($case:ident)*]
        $(#[$attribute:meta])*
        fixture: $fixture:expr
        $(, without: { $($left_out:ident: $reason:literal),* $(,)? })? $(,)?
    ) => {
        // A misspelt name does not compile.
        $($(#[allow(unused_imports)] use $crate::contract::$suite::$left_out as _;)*)?

        macro_rules! contract_case {
            $($(($left_out) => {};)*)?
            ($d name:ident) => {
                #[test]
                $(#[$attribute])*
                fn $d name() {
                    $crate::contract::$suite::$d name(&$fixture);
                }
            };
        }
        $(contract_case!($case);)*
    };
}
