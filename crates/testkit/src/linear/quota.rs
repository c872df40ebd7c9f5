//! What a query costs, and the hourly allowances. The figures are the lowest that Linear is reported to apply.

use apollo_compiler::ast::{Definition, Document, Selection, Value as Literal};
use jiff::Timestamp;
use serde_json::Value;

use crate::server::Reply;

pub(super) const MAX_COMPLEXITY: u64 = 10_000;
const HOURLY: [(&str, f64); 2] = [("Requests", 1_500.0), ("Complexity", 250_000.0)];
const HOUR_MILLIS: f64 = 3_600_000.0;

/// A tenth of a point for a scalar and one for an object. A connection multiplies all inside it by `first`, or by 50.
pub(super) fn complexity(request: &Value) -> u64 {
    let Ok(document) = Document::parse(request["query"].as_str().unwrap_or_default(), "query") else { return 0 };
    let operations = document.definitions.iter().filter_map(Definition::as_operation_definition);
    operations.map(|it| tenths(&it.selection_set, &document, &request["variables"])).sum::<u64>().div_ceil(10)
}

fn tenths(selections: &[Selection], document: &Document, variables: &Value) -> u64 {
    let inside = |selections: &[Selection]| tenths(selections, document, variables);
    let is_list = |it: &Selection| it.as_field().is_some_and(|field| matches!(field.name.as_str(), "nodes" | "edges"));
    let cost = |selection: &Selection| match selection {
        Selection::Field(field) if field.selection_set.is_empty() => 1,
        Selection::Field(field) if field.selection_set.iter().any(is_list) => {
            let first = field.arguments.iter().find(|it| it.name == "first").and_then(|it| match &*it.value {
                Literal::Variable(name) => variables[name.as_str()].as_u64(),
                literal => literal.to_i32().map(|count| count as u64),
            });
            first.unwrap_or(50) * inside(&field.selection_set)
        }
        Selection::Field(field) => 10 + inside(&field.selection_set),
        Selection::InlineFragment(fragment) => inside(&fragment.selection_set),
        Selection::FragmentSpread(spread) => {
            let fragments = document.definitions.iter().filter_map(Definition::as_fragment_definition);
            fragments.filter(|it| it.name == spread.fragment_name).map(|it| inside(&it.selection_set)).sum()
        }
    };
    selections.iter().map(cost).sum()
}

/// Two leaky buckets.
#[derive(Default)]
pub(super) struct Quota {
    used: [f64; 2],
    at: Timestamp,
}

impl Quota {
    /// Says whether there was room.
    pub fn charge(&mut self, now: Timestamp, points: u64) -> bool {
        let hours = now.duration_since(std::mem::replace(&mut self.at, now)).as_millis() as f64 / HOUR_MILLIS;
        self.used = [0, 1].map(|at| (self.used[at] - hours * HOURLY[at].1).max(0.0));
        let after = [self.used[0] + 1.0, self.used[1] + points as f64];
        let fits = after.iter().zip(HOURLY).all(|(used, (_, limit))| *used <= limit);
        if fits {
            self.used = after;
        }
        fits
    }

    pub fn describe(&self, now: Timestamp, reply: Reply) -> Reply {
        self.used.iter().zip(HOURLY).fold(reply, |reply, (used, (name, limit))| {
            reply
                .header(&format!("X-RateLimit-{name}-Limit"), limit)
                .header(&format!("X-RateLimit-{name}-Remaining"), (limit - used).floor())
                .header(
                    &format!("X-RateLimit-{name}-Reset"),
                    now.as_millisecond() + (used / limit * HOUR_MILLIS) as i64,
                )
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_connection_multiplies_what_is_inside_it() {
        let cost = |query: &str| complexity(&json!({"query": query, "variables": {"n": 10}}));
        assert_eq!(cost("{ viewer { name } }"), 2);
        assert_eq!(cost("{ viewer { createdIssues { nodes { id title createdAt } } } }"), 66);
        let nested =
            "query($n: Int) { issues(first: $n) { nodes { ...F } } } fragment F on Issue { labels { nodes { id } } }";
        assert_eq!(cost(nested), 560);
    }
}
