//! A vendor's limits on the length of a name, as [objections](shiftwork_core::ports::Tracker::objections).

use shiftwork_core::text::one_line;

/// `what` is such as `title` or `label`.
pub fn objection(vendor: &str, what: &str, text: &str, most: usize) -> Option<String> {
    let length = text.trim().chars().count();
    let wrong = !(1..=most).contains(&length);
    wrong
        .then(|| format!("the {what} `{}` has {length} characters, and {vendor} takes 1 to {most}", one_line(text, 60)))
}

pub fn too_large(vendor: &str, body: &str, most: usize) -> Option<String> {
    (body.len() > most).then(|| format!("its text has {} bytes, and {most} fit on {vendor}", body.len()))
}
