//! Keeping a pull request's description true of the whole change.

use crate::job::WorkAnswer;

/// The description of the work after a run. `earlier` is that from before it, and `edited` says whether it changed a
/// file. A run that speaks only of its own part adds to the description, and one that did nothing leaves it alone.
pub fn describe(earlier: &str, answer: &WorkAnswer, edited: bool) -> String {
    let whole = answer.description.as_deref().unwrap_or_default().trim();
    let own_part = answer.summary.as_deref().unwrap_or_default().trim();
    if !whole.is_empty() {
        whole.into()
    } else if !edited || earlier.contains(own_part) {
        earlier.into()
    } else {
        format!("{earlier}\n\n{own_part}").trim_start().into()
    }
}

/// `body` with `new` where Shiftwork wrote `old`, and whatever people added around it. `None` if they have rewritten
/// it, or it is up to date.
pub fn replace_description(body: &str, old: &str, new: &str) -> Option<String> {
    // A forge's editor changes the line ends.
    let body = body.replace("\r\n", "\n");
    let is_done = body.contains(new) && new.contains(old);
    (!old.is_empty() && body.contains(old) && !is_done).then(|| body.replacen(old, new, 1))
}
