//! Every item, by search and filter.

use jiff::Timestamp;
use serde_json::json;
use shiftwork_core::item::Item;
use shiftwork_core::report::Change;
use shiftwork_engine::Case;

use super::cards::{Column, draft_card};
use super::{Content, Drawing, home};
use crate::board::reading::{Answer, Query};
use crate::board::state::View;
use crate::ui::view;

const DRAFTS: &str = "drafts";

enum Row<'a> {
    Open(&'a Case),
    Finished(&'a Change),
    Draft(&'a Item),
}

impl Row<'_> {
    fn searched_text(&self) -> String {
        let text = match self {
            Self::Open(case) => {
                let labels = case.judged.facts.item.as_ref().map(|item| item.labels.join(" ")).unwrap_or_default();
                format!("{} {} {labels}", case.judged.facts.id, view::title(case))
            }
            Self::Finished(change) => format!("{} {}", change.id, change.title),
            Self::Draft(item) => format!("{} {} {}", item.id, item.title, item.labels.join(" ")),
        };
        text.to_lowercase()
    }
}

pub fn draw(drawing: &Drawing<'_>) -> (View, Content) {
    let address = drawing.address;
    let search = address.get("q").unwrap_or_default().to_lowercase();
    let words: Vec<_> = search.split_whitespace().collect();
    let state = address.get("state").unwrap_or_default();
    let includes = |key: &str| state == key || (state.is_empty() && !words.is_empty());
    let wanted = [(Query::History(Timestamp::MIN), includes(Column::Done.key())), (Query::Drafts, includes(DRAFTS))];
    let queries: Vec<_> = wanted.into_iter().filter_map(|(query, is_wanted)| is_wanted.then_some(query)).collect();
    let view = drawing.board.look(&queries);
    let Some(fleet) = view.fleet.value.clone() else { return (view, Content::missing_fleet()) };

    let open = fleet.overview.cases.iter().filter(|case| state.is_empty() || Column::of(case).key() == state);
    let mut rows: Vec<_> = open.map(Row::Open).collect();
    for query in &queries {
        match view.answer(query) {
            Some(Answer::History(history)) => {
                rows.extend(home::finished(history, &fleet).into_iter().map(Row::Finished))
            }
            Some(Answer::Drafts(items)) => {
                rows.extend(items.iter().filter(|item| fleet.case(&item.id).is_none()).map(Row::Draft));
            }
            _ => {}
        }
    }
    if !words.is_empty() {
        rows.retain(|row| {
            let text = row.searched_text();
            words.iter().all(|word| text.contains(word))
        });
    }
    let (shown, pager) = drawing.page_of(&rows);
    let card = |row: &Row<'_>| match row {
        Row::Open(case) => drawing.card(case),
        Row::Finished(change) => drawing.change_card(change),
        Row::Draft(item) => draft_card(item),
    };
    let filter = |(key, name): (&str, &str)| {
        let all = address.without(&["state", "page"]);
        json!({"name": name, "is_on": key == state, "link": if key.is_empty() { all } else { all.with("state", key) }.link()})
    };
    let first = ("", if words.is_empty() { "Open" } else { "All" });
    let filters = [first].into_iter().chain(Column::ALL.map(|it| (it.key(), it.name()))).chain([(DRAFTS, "Drafts")]);
    let values = json!({
        "title": "Items",
        "count": rows.len(),
        "is_partial": queries.iter().any(|query| view.answer(query).is_none()),
        "rows": Vec::from_iter(shown.iter().map(card)),
        "pager": pager,
        "filters": Vec::from_iter(filters.map(filter)),
    });
    (view, Content::new("items.html", values))
}
