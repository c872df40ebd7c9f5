use clap::Args;
use serde_json::json;
use shiftwork_core::Result;

use crate::context::Context;
use crate::settings;
use crate::ui::{Output, view};

#[derive(Args)]
pub struct Config {
    /// Print the JSON Schema of shiftwork.toml instead
    #[arg(long)]
    schema: bool,
}

impl Config {
    pub fn run(self, context: &Context) -> Result<Output> {
        if self.schema {
            let schema = shiftwork_core::Config::schema();
            return Ok(Output::new(format!("{schema:#}"), schema));
        }
        let found = settings::load(context, &context.repo()?, vec![])?;
        // The command is not run here, but it may spell the address out.
        let command = found.loaded.config.notify.url_command.as_deref().unwrap_or_default();
        for word in command.split(|c: char| c.is_whitespace() || "'\"".contains(c)).filter(|word| word.contains("://"))
        {
            context.ui.secrets.add_webhook(word);
        }
        let settings = found.loaded.settings();
        let lines = settings.iter().map(|setting| match setting.value.is_null() {
            true => format!("{:<58} # {}", format!("# {} is not set", setting.key), setting.source),
            false => format!("{:<58} # {}", format!("{} = {}", setting.key, setting.value), setting.source),
        });
        let rows = found.ignored.iter().map(|ignored| [ignored.key.clone(), ignored.source.clone()]);
        let ignored = (!found.ignored.is_empty()).then(|| format!("\n{}", view::table(["IGNORED", "IN"], rows)));
        Ok(Output::lines(lines.chain(ignored), json!({"settings": settings, "ignored": found.ignored})))
    }
}
