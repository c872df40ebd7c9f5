//! People's and agents' Markdown as HTML that does nothing and loads nothing.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd, html};

pub fn is_web_address(address: &str) -> bool {
    url::Url::parse(address).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

/// Markup in it is shown as text, an image becomes a link, and a link that is not to the web becomes its text.
pub fn render(text: &str) -> String {
    let mut is_link = vec![];
    let safe = |event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
        Event::Start(Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id }) => {
            let is_kept = is_web_address(&dest_url) && !is_link.contains(&true);
            is_link.push(is_kept);
            is_kept.then_some(Event::Start(Tag::Link { link_type, dest_url, title, id }))
        }
        Event::End(TagEnd::Link | TagEnd::Image) => (is_link.pop() == Some(true)).then_some(Event::End(TagEnd::Link)),
        // The page has its own headings above these.
        Event::Start(Tag::Heading { .. }) => {
            Some(Event::Start(Tag::Heading { level: HeadingLevel::H3, id: None, classes: vec![], attrs: vec![] }))
        }
        Event::End(TagEnd::Heading(_)) => Some(Event::End(TagEnd::Heading(HeadingLevel::H3))),
        // Alignment would be written as a style, which the page's policy forbids.
        Event::Start(Tag::Table(_)) => Some(Event::Start(Tag::Table(vec![]))),
        Event::TaskListMarker(is_ticked) => Some(Event::Text(if is_ticked { "☑ " } else { "☐ " }.into())),
        event => Some(event),
    };
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    let mut rendered = String::new();
    html::push_html(&mut rendered, Parser::new_ext(text, options).filter_map(safe));
    rendered
}

#[cfg(test)]
mod tests {
    use super::render;

    #[test]
    fn nothing_runs_or_loads() {
        assert_eq!(render("<script>x</script>"), "<p>&lt;script&gt;x&lt;/script&gt;</p>\n");
        assert_eq!(render("[a](javascript:x) [b](/actions) <JaVaScRiPt:x>"), "<p>a b JaVaScRiPt:x</p>\n");
        assert_eq!(render("![a](https://x.example/a.png)"), "<p><a href=\"https://x.example/a.png\">a</a></p>\n");
    }
}
