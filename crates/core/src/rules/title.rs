//! The title of a pull request.

use regex::Regex;

use crate::item::Item;
use crate::text::{one_line, without_closing_keywords};

const MAX_CHARS: usize = 200;

/// A pattern with `{title}` in it is a template. Any other is a regular expression, which the agent is told to match.
pub fn as_regex(pattern: Option<&str>) -> Option<&str> {
    pattern.filter(|pattern| !pattern.contains("{title}"))
}

/// The error says what the agent must do differently.
pub fn choose(item: &Item, proposed: Option<&str>, pattern: Option<&str>) -> Result<String, String> {
    let tidy = |title: &str| without_closing_keywords(&one_line(title, MAX_CHARS));
    let title = tidy(proposed.filter(|title| !title.trim().is_empty()).unwrap_or(&item.title));
    let Some(pattern) = pattern else { return Ok(title) };
    let Some(regex) = as_regex(Some(pattern)).and_then(|pattern| Regex::new(pattern).ok()) else {
        return Ok(tidy(&pattern.replace("{id}", item.id.as_str()).replace("{title}", &title)));
    };
    let candidates =
        [title.clone(), format!("{}: {title}", item.id), format!("[{}] {title}", item.id), tidy(&item.title)];
    let fitting = candidates.into_iter().find(|candidate| regex.is_match(candidate));
    fitting.ok_or_else(|| format!("the title `{title}` does not match `{pattern}` (pr.title_pattern)"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::role::Role;

    #[test]
    fn titles_follow_the_pattern() {
        let item = Item::new("T-1".parse().unwrap(), "Retry uploads", Role::Ready);
        assert_eq!(choose(&item, None, None).unwrap(), "Retry uploads");
        assert_eq!(choose(&item, Some("Fixes #3\nnow"), Some("{id}: {title}")).unwrap(), "T-1: Refs #3 now");
        assert_eq!(choose(&item, Some("Retry"), Some(r"^\[T-\d+\] ")).unwrap(), "[T-1] Retry");
        assert!(choose(&item, Some("Retry"), Some("^feat: ")).unwrap_err().contains("pr.title_pattern"));
    }
}
