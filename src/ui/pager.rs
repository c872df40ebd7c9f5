//! A diff on a terminal: in colour, and through the pager that git would use.

use std::io::Write;
use std::process::{Command, Stdio};

/// `text` holds no escapes of its own.
pub fn coloured(text: &str) -> String {
    let (mut is_in_diff, mut is_in_hunk) = (false, false);
    let line = |line: &str| {
        if line.starts_with("diff --git ") {
            is_in_diff = true;
            is_in_hunk = false;
        }
        is_in_hunk |= is_in_diff && line.starts_with("@@");
        let colour = match line.chars().next() {
            _ if !is_in_diff => None,
            _ if !is_in_hunk => Some("1"),
            Some('@') => Some("36"),
            Some('+') => Some("32"),
            Some('-') => Some("31"),
            _ => None,
        };
        colour.map_or_else(|| format!("{line}\n"), |colour| format!("\x1b[{colour}m{line}\x1b[m\n"))
    };
    text.lines().map(line).collect()
}

/// Says whether a pager has shown it.
pub fn show(text: &str) -> bool {
    let pager = Command::new("git").args(["var", "GIT_PAGER"]).stderr(Stdio::null()).output();
    let Some(pager) = pager.ok().filter(|it| it.status.success()) else { return false };
    let mut command = Command::new("sh");
    command.arg("-c").arg(String::from_utf8_lossy(&pager.stdout).trim()).stdin(Stdio::piped());
    if std::env::var_os("LESS").is_none() {
        command.env("LESS", "FRX");
    }
    let Ok(mut child) = command.spawn() else { return false };
    // A person may quit before the end.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(text.as_bytes()));
    child.wait().is_ok_and(|status| status.code() != Some(127))
}
