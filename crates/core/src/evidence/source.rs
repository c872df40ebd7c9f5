//! Source code with its comments and strings told apart. It need not compile, so nothing here parses it.

use std::collections::HashMap;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    Python,
    /// TypeScript too.
    JavaScript,
    Go,
    Rust,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "py" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Self::JavaScript,
            "go" => Self::Go,
            "rs" => Self::Rust,
            _ => return None,
        })
    }
}

/// Three views of one text, in which each byte keeps its place.
pub(super) struct Source<'t> {
    pub language: Language,
    pub text: &'t str,
    /// Comments are spaces.
    pub code: String,
    /// So is the inside of each string.
    pub skeleton: String,
    /// Where each bracket of the skeleton is closed.
    closers: HashMap<usize, usize>,
}

enum Token {
    Comment,
    String,
}

impl<'t> Source<'t> {
    pub fn new(language: Language, text: &'t str) -> Self {
        let bytes = text.as_bytes();
        let mut code = bytes.to_vec();
        let mut skeleton = bytes.to_vec();
        let blank = |view: &mut [u8]| view.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        let mut previous = b'\n';
        let mut at = 0;
        while at < bytes.len() {
            match token(language, bytes, at, previous) {
                Some((Token::Comment, end)) => {
                    blank(&mut code[at..end]);
                    blank(&mut skeleton[at..end]);
                    at = end;
                }
                Some((Token::String, end)) => {
                    blank(&mut skeleton[at..end]);
                    skeleton[at] = b'"';
                    skeleton[end - 1] = b'"';
                    previous = b'"';
                    at = end;
                }
                None => {
                    previous = if bytes[at].is_ascii_whitespace() { previous } else { bytes[at] };
                    at += 1;
                }
            }
        }
        let closers = closers(&skeleton);
        // Tokens begin and end at ASCII characters, so no other character is cut.
        let [code, skeleton] = [code, skeleton].map(|view| String::from_utf8(view).unwrap_or_else(|_| text.into()));
        Self { language, text, code, skeleton, closers }
    }

    /// Just past the bracket that closes the one at `open`.
    pub fn after_bracket(&self, open: usize) -> usize {
        self.closers.get(&open).map_or(open + 1, |close| close + 1)
    }

    /// Just past the `;` or the block that ends what starts at `from`.
    pub fn end_of_item(&self, from: usize) -> usize {
        let mut at = from;
        while let Some(byte) = self.skeleton.as_bytes().get(at) {
            match byte {
                b';' => return at + 1,
                b'}' => return at,
                b'{' => return self.after_bracket(at),
                b'(' | b'[' => at = self.after_bracket(at),
                _ => at += 1,
            }
        }
        self.text.len()
    }

    pub fn code_in(&self, range: &Range<usize>) -> &str {
        self.code.get(range.clone()).unwrap_or_default()
    }
}

fn closers(skeleton: &[u8]) -> HashMap<usize, usize> {
    let mut open = vec![];
    let mut closers = HashMap::new();
    for (at, byte) in skeleton.iter().enumerate() {
        match byte {
            b'(' | b'[' | b'{' => open.push(at),
            b')' | b']' | b'}' => closers.extend(open.pop().map(|start| (start, at))),
            _ => {}
        }
    }
    closers
}

/// The comment or string that starts at `at`, with its end. `previous` is the last byte of code before it.
fn token(language: Language, bytes: &[u8], at: usize, previous: u8) -> Option<(Token, usize)> {
    use Language::{Go, JavaScript, Python, Rust};
    let rest = &bytes[at..];
    let through = |skip: usize, end: &[u8]| {
        memchr::memmem::find(&rest[skip..], end).map_or(bytes.len(), |found| at + skip + found + end.len())
    };
    let line_end = || memchr::memchr(b'\n', rest).map_or(bytes.len(), |found| at + found);
    let quoted = |quote: &[u8], spans_lines| Some((Token::String, at + string_length(rest, quote, spans_lines)));
    match (language, rest) {
        (Python, [b'#', ..]) => Some((Token::Comment, line_end())),
        (Python, [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..]) => quoted(&rest[..3], true),
        (Python, [b'"' | b'\'', ..]) => quoted(&rest[..1], false),
        (Python, _) => None,
        (_, [b'/', b'/', ..]) => Some((Token::Comment, line_end())),
        (_, [b'/', b'*', ..]) => Some((Token::Comment, through(2, b"*/"))),
        (Rust, [b'r', b'"' | b'#', ..]) => {
            let hashes = rest[1..].iter().take(256).take_while(|byte| **byte == b'#').count();
            let starts_word = at == 0 || bytes[at - 1] == b'b' || !bytes[at - 1].is_ascii_alphanumeric();
            let end = [b"\"", &rest[1..=hashes]].concat();
            (starts_word && rest.get(hashes + 1) == Some(&b'"')).then(|| (Token::String, through(hashes + 2, &end)))
        }
        (Rust, [b'"', ..]) => quoted(b"\"", true),
        // Any other apostrophe starts a lifetime, or a character that means nothing here.
        (Rust, [b'\'', b'\\', ..] | [b'\'', _, b'\'', ..]) => quoted(b"'", false),
        (Rust, _) => None,
        (Go, [b'`', ..]) => Some((Token::String, through(1, b"`"))),
        (JavaScript, [b'`', ..]) => quoted(b"`", true),
        (JavaScript, [b'/', ..]) if b"(,=:[!&|?;{\n".contains(&previous) => quoted(b"/", false),
        (_, [b'"' | b'\'', ..]) => quoted(&rest[..1], false),
        _ => None,
    }
}

/// One that is not closed ends with its line, or with the file.
fn string_length(rest: &[u8], quote: &[u8], spans_lines: bool) -> usize {
    let mut at = quote.len();
    while at < rest.len() && (spans_lines || rest[at] != b'\n') {
        if rest[at..].starts_with(quote) {
            return at + quote.len();
        }
        at += if rest[at] == b'\\' { 2 } else { 1 };
    }
    at.min(rest.len())
}

/// Code without what a formatter may change: white space, the kind of quotes, semicolons, and a list's last comma.
pub(super) fn squeezed(code: &str) -> String {
    let mut kept = String::with_capacity(code.len());
    for line in code.lines() {
        let mut quote = None;
        let mut is_escaped = false;
        for c in line.trim_end().chars() {
            match (quote, c) {
                (Some(_), '\\') if !is_escaped => {}
                (None, '"' | '\'' | '`') => quote = Some(c),
                (Some(open), _) if open == c && !is_escaped => quote = None,
                (None, ')' | ']' | '}') if kept.ends_with(',') => _ = kept.pop(),
                (None, _) if c.is_whitespace() || c == ';' => continue,
                _ => {}
            }
            is_escaped = c == '\\' && !is_escaped;
            kept.push(if "'`".contains(c) { '"' } else { c });
        }
    }
    kept.truncate(kept.trim_end_matches(',').len());
    kept
}
