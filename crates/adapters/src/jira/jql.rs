//! Building JQL in which users' text cannot become syntax.

use std::sync::LazyLock;

use shiftwork_core::pattern::Regex;
use shiftwork_core::{Error, Result};

static ORDER_BY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)^order\s+by\b").unwrap());

/// Text as one value.
pub(super) fn quote(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace(char::is_control, " "))
}

pub(super) fn scope(project: Option<&str>, narrowing: Option<&str>) -> Result<String> {
    let narrowing = condition(narrowing.unwrap_or_default()).map_err(|why| {
        Error::misconfigured(format!("`jira.jql` {why}")).hint("Try the query in Jira's own search, and copy it.")
    })?;
    match (project.map(quote), narrowing) {
        (Some(project), "") => Ok(format!("project = {project}")),
        (Some(project), _) => Ok(format!("project = {project} AND ({narrowing})")),
        (None, "") => Err(Error::misconfigured("the Jira tracker needs `jira.project` or `jira.jql`")
            .hint("Set `jira.project` in shiftwork.toml to the project's key, such as ENG.")),
        (None, _) => Ok(format!("({narrowing})")),
    }
}

/// The query without its `ORDER BY`, if it would stay inside a pair of parentheses.
fn condition(query: &str) -> Result<&str, &'static str> {
    let mut depth = 0_usize;
    let mut quote = None;
    let mut previous = ' ';
    let mut chars = query.char_indices();
    while let Some((at, c)) = chars.next() {
        match (quote, c) {
            (Some(_), '\\') => drop(chars.next()),
            (Some(open), _) if c == open => quote = None,
            (Some(_), _) => {}
            (None, '\\') => return Err("has a backslash outside quotes"),
            (None, '"' | '\'') => quote = Some(c),
            (None, '(') => depth += 1,
            (None, ')') => depth = depth.checked_sub(1).ok_or("closes a parenthesis that it did not open")?,
            _ if depth == 0 && !previous.is_alphanumeric() && ORDER_BY.is_match(&query[at..]) => {
                return Ok(query[..at].trim());
            }
            _ => {}
        }
        previous = c;
    }
    match (quote, depth) {
        (Some(_), _) => Err("leaves a quote open"),
        (_, 0) => Ok(query.trim()),
        _ => Err("leaves a parenthesis open"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_stays_inside_its_parentheses_and_loses_its_order() {
        for (query, expected) in [
            ("a = 1 OR b = 2 order\nBY rank", r#"project = "P" AND (a = 1 OR b = 2)"#),
            (r#"s ~ "order by \" )" OR s ~ '('"#, r#"project = "P" AND (s ~ "order by \" )" OR s ~ '(')"#),
            ("ORDER BY rank", r#"project = "P""#),
        ] {
            assert_eq!(scope(Some("P"), Some(query)).unwrap(), expected);
        }
        for query in ["a = 1) OR (b = 2", "(a = 1", "a = \"1", r#"a = \") OR (b = \""#, r#"a = "\"#] {
            assert!(scope(Some("P"), Some(query)).is_err(), "{query}");
        }
        assert!(scope(None, Some(" order by rank")).is_err());
    }

    #[test]
    fn a_value_cannot_end_its_quotes() {
        assert_eq!(quote("a\\\" OR\nb"), r#""a\\\" OR b""#);
    }
}
