//! The adapters against real git, real servers and fakes.

mod adf;
mod confluence;
mod files;
mod fuzz;
mod gitea;
mod github;
mod gitlab;
mod http;
mod images;
mod jira;
mod linear;
mod local_forge;
mod notion;
mod pages;
mod scheduler;

#[track_caller]
fn assert_refused<T>(outcome: shiftwork_core::Result<T>, kind: shiftwork_core::ErrorKind, words: &str) {
    let Err(error) = outcome else { panic!("nothing was refused for: {words}") };
    assert_eq!(error.kind, kind, "{words}: {error}");
    assert!(error.to_string().contains(words), "{words}: {error}");
    assert!(error.hint.is_some(), "{error}");
}

/// Whatever its kind, the error pauses new work on the machine.
#[track_caller]
fn assert_stops_work<T>(outcome: shiftwork_core::Result<T>, words: &str) {
    let Err(error) = outcome else { panic!("nothing was refused for: {words}") };
    let fault = shiftwork_core::rules::failure::classify(&error, true);
    assert_eq!(fault, Some(shiftwork_lease::ledger::Fault::Machine), "{words}: {error}");
    assert_refused(Err::<(), _>(error.clone()), error.kind, words);
}

/// From `task/gh-9` to `main`.
fn new_pull() -> shiftwork_core::pull::NewPull {
    let [title, body, branch, base] = ["Change", "", "task/gh-9", "main"].map(String::from);
    shiftwork_core::pull::NewPull { title, body, branch, base, draft: false }
}
