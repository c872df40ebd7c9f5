//! The lines of a diff as HTML, with a class for each kind of token.

use std::sync::LazyLock;
use std::time::Instant;

use minijinja::HtmlEscape;
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use crate::diff::{Kind, Line};

/// A longer line is not highlighted, and one of ten times this is cut.
const LONG_LINE: usize = 500;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);
static CLASSES: LazyLock<Vec<(Scope, &str)>> = LazyLock::new(|| {
    let classes = [
        ("comment", "c"),
        ("string", "s"),
        ("constant", "n"),
        ("keyword", "k"),
        ("storage", "k"),
        ("markup.heading", "k"),
        ("entity", "f"),
        ("support", "f"),
    ];
    classes.into_iter().filter_map(|(scope, class)| Some((Scope::new(scope).ok()?, class))).collect()
});

/// One side of one hunk.
struct Side {
    state: ParseState,
    scopes: ScopeStack,
}

impl Side {
    fn new(syntax: &SyntaxReference) -> Self {
        Self { state: ParseState::new(syntax), scopes: ScopeStack::new() }
    }

    fn line(&mut self, text: &str) -> Option<String> {
        let operations = self.state.parse_line(text, &SYNTAXES).ok()?;
        let mut html = String::new();
        for (token, operation) in ScopeRegionIterator::new(&operations, text) {
            self.scopes.apply(operation).ok()?;
            let class_of = |scope: &Scope| CLASSES.iter().find(|(known, _)| known.is_prefix_of(*scope));
            match self.scopes.as_slice().iter().rev().find_map(class_of) {
                Some((_, class)) if !token.is_empty() => {
                    html += &format!("<span class=\"{class}\">{}</span>", HtmlEscape(token))
                }
                _ => html += &HtmlEscape(token).to_string(),
            }
        }
        Some(html)
    }
}

fn plain(text: &str) -> String {
    match text.char_indices().nth(LONG_LINE * 10) {
        Some((end, _)) => {
            format!("{}<span class=\"c\"> [{} more bytes]</span>", HtmlEscape(&text[..end]), text.len() - end)
        }
        None => HtmlEscape(text).to_string(),
    }
}

/// What is left at `deadline` stays plain.
pub fn lines(path: &str, lines: &[Line], deadline: Instant) -> Vec<String> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let by_end = || SYNTAXES.find_syntax_by_extension(name.rsplit('.').next()?);
    let syntax = SYNTAXES.find_syntax_by_extension(name).or_else(by_end);
    let mut sides = None;
    let line = |line: &Line| {
        let mut highlighted = || {
            if line.kind == Kind::Hunk || line.text.len() > LONG_LINE || Instant::now() > deadline {
                sides = None;
                return None;
            }
            let syntax = syntax?;
            let (old, new) = sides.get_or_insert_with(|| (Side::new(syntax), Side::new(syntax)));
            match line.kind {
                Kind::Removed => old.line(&line.text),
                Kind::Added => new.line(&line.text),
                Kind::Same => old.line(&line.text).and(new.line(&line.text)),
                Kind::Hunk | Kind::Note => None,
            }
        };
        highlighted().unwrap_or_else(|| plain(&line.text))
    };
    lines.iter().map(line).collect()
}
