//! Notion's dialect as CommonMark that changes only when someone edits the page.

use std::collections::HashMap;
use std::sync::LazyLock;

use shiftwork_core::pattern::{Captures, Regex};
use url::Url;

use crate::notion::api::Id;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

/// An escape and a code span come first, so that no tag is seen inside them.
static INLINE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"\\(?<escaped>.)|(?<code>`[^`]*`)|\]\((?<target>https?://[^)\s]*)\)",
        r#"|<(?<linked>(?:mention-)?(?:page|database|data-source)|file|pdf|video|audio|image|embed|unknown)"#,
        r#"(?<attributes>(?: [\w-]+="[^"]*")+) ?(?:/>|>(?<label>(?:[^<\\]|\\.)*)</[\w-]+>)"#,
        r"|(?<dropped></?span\b[^>]*>|<empty-block ?/>)",
        r#"|(?<style> ?\{(?: ?[\w-]+="[^"]*")+\}$)"#,
    ))
});
static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| regex(r#"([\w-]+)="([^"]*)""#));
/// A tag on a line of its own that only arranges other blocks.
static WRAPPER: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^</?(?:columns?|callout|details|tabs?|synced_block(?:_reference)?|table_of_contents|colgroup|col)\b[^>]*>$")
});
static BULLET: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:-|\d{1,9}\.)(?: |$)"));
static BOOKMARK: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"<unknown url="[^"]*#([0-9a-f-]+)" alt="(?:bookmark|embed|link_preview)""#));
static ANCHOR: LazyLock<Regex> = LazyLock::new(|| regex(r#"<span [^>]*?discussion-urls="([^"]*)"[^>]*>(.*?)</span>"#));

/// A passage that someone commented on.
#[derive(Clone)]
pub(in crate::notion) struct Anchor {
    pub block: Option<Id>,
    pub discussion: Id,
    pub passage: String,
}

/// Each is named as `discussion://PAGE/BLOCK/DISCUSSION`, or by its last part alone.
pub(in crate::notion) fn anchors(raw: &str) -> Vec<Anchor> {
    let mut found = vec![];
    for span in ANCHOR.captures_iter(raw) {
        for address in span[1].split(',') {
            let mut ids = address.trim().rsplit('/').map(Id::new);
            if let (Some(discussion), block) = (ids.next().flatten(), ids.next().flatten()) {
                found.push(Anchor { block, discussion, passage: inline(&span[2], "", &HashMap::new()) });
            }
        }
    }
    found
}

/// The blocks whose address the dialect leaves out.
pub(in crate::notion) fn bookmarks(raw: &str) -> Vec<Id> {
    BOOKMARK.captures_iter(raw).filter_map(|found| Id::new(&found[1])).collect()
}

/// `home` is the page's address, and `bookmarks` has the addresses of those blocks.
pub(in crate::notion) fn read(raw: &str, home: &str, bookmarks: &HashMap<Id, String>) -> String {
    let mut out = String::new();
    let mut lines = raw.lines();
    // The list items that are open: each one's depth in tabs, and the width of its bullet.
    let mut items = Vec::<(usize, usize)>::new();
    let mut in_table = false;
    while let Some(line) = lines.next() {
        let content = line.trim_start_matches('\t');
        let depth = line.len() - content.len();
        let fence = &content[..content.len() - content.trim_start_matches('`').len()];
        let is_code = fence.len() >= 3 && !content[fence.len()..].contains('`');
        let text = if is_code { content.to_owned() } else { inline(content, home, bookmarks).trim().to_owned() };
        let in_list = !items.is_empty();
        while items.pop_if(|(open, _)| *open >= depth).is_some() {}
        if text.is_empty() || WRAPPER.is_match(&text) {
            continue;
        }
        let bullet = BULLET.find(&text);
        let indent = " ".repeat(items.iter().map(|(_, width)| width).sum());
        // Without a blank line, a rule would make a heading of the line above, and a tag would swallow the one below.
        let tight = in_table || (bullet.is_some() && in_list);
        out.push_str(if out.is_empty() {
            ""
        } else if tight {
            "\n"
        } else {
            "\n\n"
        });
        out.extend([&*indent, &text]);
        items.extend(bullet.map(|bullet| (depth, bullet.len().max(2))));
        in_table = (in_table || content.starts_with("<table")) && !content.ends_with("</table>");
        if is_code {
            for code in lines.by_ref().take_while(|code| code.trim() != fence) {
                out.extend(["\n", &indent, code.strip_prefix(&line[..depth]).unwrap_or(code)]);
            }
            out.extend(["\n", &indent, fence]);
        }
    }
    out
}

fn inline(line: &str, home: &str, bookmarks: &HashMap<Id, String>) -> String {
    let replace = |found: &Captures| {
        let whole = found.get_match();
        if let Some(escaped) = found.name("escaped").map(|it| it.as_str()) {
            // Only what CommonMark would swallow stays escaped, so that markers and prices read as they were typed.
            let opens_link = escaped == "]" && line[whole.end()..].starts_with(['(', ':']);
            let harmless = "[]{}$|^".contains(escaped) || (escaped == ">" && whole.start() > 0);
            return if harmless && !opens_link { escaped } else { whole.as_str() }.to_owned();
        }
        if let Some(target) = found.name("target") {
            return format!("]({})", lasting(target.as_str(), home));
        }
        let Some(kind) = found.name("linked") else { return found.name("code").map_or("", |it| it.as_str()).into() };
        let attribute = |names: &[&str]| {
            let mut all = ATTRIBUTE.captures_iter(&found["attributes"]);
            all.find(|it| names.contains(&&it[1])).map(|it| it[2].to_owned())
        };
        let url = attribute(&["url", "src", "source"]).unwrap_or_default();
        let bookmark = url.rsplit_once('#').and_then(|(_, block)| bookmarks.get(&Id::new(block)?));
        let label = found.name("label").map(|it| it.as_str().to_owned()).filter(|label| !label.is_empty());
        let label = label.or_else(|| attribute(&["alt"])).unwrap_or_else(|| kind.as_str().replace("mention-", ""));
        format!("[{label}]({})", lasting(bookmark.unwrap_or(&url), home).replace(' ', "%20"))
    };
    INLINE.replace_all(line, replace).into_owned()
}

/// An uploaded file's address is signed afresh at every read and dies in an hour, so the link goes to the page instead.
fn lasting(address: &str, home: &str) -> String {
    let is_signed = |url: &Url| {
        let host = url.host_str().unwrap_or_default();
        let hosted = host.starts_with("prod-files-secure") || format!("{host}{}", url.path()).contains("notion");
        hosted
            && url
                .query_pairs()
                .any(|(name, _)| matches!(&*name.to_lowercase(), "x-amz-signature" | "signature" | "sig"))
    };
    match Url::parse(&address.replace("&amp;", "&")).ok().filter(is_signed) {
        Some(url) => {
            let mut parts = url.path().rsplit('/');
            let name = parts.next().unwrap_or_default();
            let file = parts.next().unwrap_or_default();
            format!("{home}#{file}/{name}")
        }
        None => address.to_owned(),
    }
}
