//! A notice as the body of a request.

use serde_json::{Value, json};
use shiftwork_core::config::WebhookFormat;
use shiftwork_core::ports::Notice;

pub(super) fn body(format: WebhookFormat, notice: &Notice) -> Value {
    let Notice { event, repo, item, message, next } = notice;
    match format {
        WebhookFormat::Json => json!({"event": event, "repo": repo, "item": item, "message": message, "next": next}),
        WebhookFormat::Slack => {
            let next = next.as_ref().map(|next| format!("\nNext: {next}")).unwrap_or_default();
            let text = escape(&format!("[{repo}] {event}: {message}{next}"));
            json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false})
        }
    }
}

/// Slack's mentions and links are in angle brackets. Other chats that take its format also act on a bare `@here` and on
/// Markdown's `[text](address)`, which a space of no width breaks.
fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('@', "@\u{200b}").replace("](", "]\u{200b}(")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_can_neither_ping_nor_forge_a_link() {
        assert_eq!(escape("<!channel> <@U1> @here"), "&lt;!channel&gt; &lt;@\u{200b}U1&gt; @\u{200b}here");
        assert_eq!(escape("<https://a.example|b> &lt;"), "&lt;https://a.example|b&gt; &amp;lt;");
        assert_eq!(escape("[b](https://a.example)"), "[b]\u{200b}(https://a.example)");
    }
}
