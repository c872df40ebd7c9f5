//! The database's data source, and the property that holds the roles.

use std::time::Duration;

use serde_json::{Value, json};
use shiftwork_core::prd::{PrdNames, PrdRole};
use shiftwork_core::role::same_name;
use shiftwork_core::{Error, Result};

use super::NotionSource;
use super::api::{Id, found, partial};
use crate::http::Request;
use shiftwork_core::json::{list, text};

const SCHEMA_LASTS: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub(super) struct Schema {
    pub source: Id,
    /// The names of two properties, as Notion spells them.
    pub title: String,
    pub property: String,
    /// `status` or `select`, which is also the key of its values and filters.
    pub kind: String,
    options: Vec<String>,
    names: PrdNames,
    read: Duration,
}

impl Schema {
    fn option(&self, role: PrdRole) -> Option<&String> {
        self.options.iter().find(|option| self.names.name(role).is_some_and(|name| same_name(name, option)))
    }

    /// Notion would add an unknown option to a select without a word.
    pub fn check(&self, roles: &[PrdRole]) -> Result<()> {
        let missing = roles.iter().filter(|role| self.option(**role).is_none());
        let missing: Vec<_> =
            missing.map(|role| format!("`{}` (notion.values.{role})", self.names.name(*role).unwrap_or(""))).collect();
        if missing.is_empty() {
            return Ok(());
        }
        Err(Error::misconfigured(format!(
            "the Notion property `{}` has no option {}",
            self.property,
            missing.join(", ")
        ))
        .hint(format!("Add what is missing in Notion, or use its own options: {}.", self.options.join(", "))))
    }

    /// The `properties` of a write.
    pub fn status(&self, role: PrdRole) -> Value {
        json!({&self.property: {&self.kind: {"name": self.option(role)}}})
    }

    /// `None` if no page can have any of these roles. Notion refuses a filter on an option that does not exist.
    pub fn filter(&self, roles: &[PrdRole]) -> Option<Value> {
        let equals = |option| json!({"property": self.property, &self.kind: {"equals": option}});
        let any: Vec<_> = roles.iter().filter_map(|role| self.option(*role)).map(equals).collect();
        (!any.is_empty()).then(|| json!({"or": any}))
    }
}

impl NotionSource {
    pub(super) fn schema(&self) -> Result<Schema> {
        let known = self.schema.lock().clone();
        known.filter(|known| self.cx.clock.uptime() < known.read + SCHEMA_LASTS).map_or_else(|| self.read_schema(), Ok)
    }

    /// An option that is missing may have been added since.
    pub(super) fn schema_with(&self, role: PrdRole) -> Result<Schema> {
        let schema = self.schema()?;
        let schema = if schema.option(role).is_some() { schema } else { self.read_schema()? };
        schema.check(&[role]).map(|()| schema)
    }

    pub(super) fn read_schema(&self) -> Result<Schema> {
        let config = &self.cx.config.notion;
        let (id, source) = self.data_source()?;
        let properties = || source["properties"].as_object().into_iter().flatten();
        let title = properties().find(|(_, it)| it["type"] == "title").ok_or_else(|| partial("no title property"))?;
        let fitting = || properties().filter(|(_, it)| matches!(text(&it["type"]), "status" | "select"));
        let Some((name, property)) = fitting().find(|(name, _)| same_name(name, &config.status_property)) else {
            let others: Vec<_> = fitting().map(|(name, _)| name.as_str()).collect();
            let wanted = &config.status_property;
            let others = self.api.client.clean(&others.join(", "));
            return Err(Error::misconfigured(format!(
                "the Notion database has no status or select property `{wanted}`"
            ))
            .hint(match others.is_empty() {
                true => "Add one in Notion.".into(),
                false => {
                    format!("Set `notion.status_property` to one of: {others}.")
                }
            }));
        };
        let kind = text(&property["type"]);
        let schema = Schema {
            source: id,
            title: title.0.clone(),
            property: name.clone(),
            kind: kind.into(),
            options: list(&property[kind]["options"]).iter().map(|option| text(&option["name"]).into()).collect(),
            names: config.values.clone(),
            read: self.cx.clock.uptime(),
        };
        *self.schema.lock() = Some(schema.clone());
        Ok(schema)
    }

    /// The setting names a database with one data source, or else the data source itself.
    fn data_source(&self) -> Result<(Id, Value)> {
        let unseen = || {
            Error::misconfigured(format!("Notion shows no database {} to this token", self.database))
                .hint("Check `notion.prd_database_id`, and add the connection to the database under ••• > Connections.")
        };
        let reply = self.api.send(&Request::get(format!("v1/databases/{}", self.database)))?;
        let id = if matches!(reply.status, 400 | 404) {
            self.database.clone()
        } else {
            match list(&self.api.client.success(reply)?.json::<Value>()?["data_sources"]) {
                [] => return Err(unseen()),
                [one] => Id::of(one).ok_or_else(unseen)?,
                several => {
                    let named = several.iter().map(|it| format!("{} ({})", text(&it["id"]), text(&it["name"])));
                    let named = self.api.client.clean(&named.collect::<Vec<_>>().join(", "));
                    return Err(Error::misconfigured(format!(
                        "the Notion database has {} data sources",
                        several.len()
                    ))
                    .hint(format!("Set `notion.prd_database_id` to the id of one: {named}.")));
                }
            }
        };
        let source = found(self.api.json(&Request::get(format!("v1/data_sources/{id}"))))?;
        Ok((id, source.filter(|source| source["in_trash"] != true).ok_or_else(unseen)?))
    }
}
