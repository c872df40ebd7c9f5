//! One moving line for each job, on a terminal.

use std::collections::HashMap;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use shiftwork_core::secrets::Secrets;
use shiftwork_core::text::one_line;
use shiftwork_core::wording;
use shiftwork_engine::Progress;
use shiftwork_lease::ItemId;

const REDRAW: Duration = Duration::from_millis(120);

#[derive(Default)]
pub struct ProgressBars {
    area: MultiProgress,
    lines: Mutex<HashMap<ItemId, ProgressBar>>,
}

impl ProgressBars {
    pub fn suspend(&self, print: impl FnOnce()) {
        self.area.suspend(print);
    }

    pub fn clear(&self) {
        self.lines.lock().drain().for_each(|(_, line)| line.finish_and_clear());
    }

    pub fn show(&self, progress: &Progress<'_>, secrets: &Secrets) {
        match *progress {
            Progress::Stage { id, text } | Progress::Activity { id, text } => {
                self.line(id).set_message(one_line(&secrets.redact(text), 200))
            }
            Progress::Spent { id, usage } => self.line(id).set_prefix(format!("{id} ({})", wording::usage(usage))),
            Progress::Ended { id, .. } => {
                if let Some(line) = self.lines.lock().remove(id) {
                    line.finish_and_clear();
                }
            }
            _ => {}
        }
    }

    fn line(&self, id: &ItemId) -> ProgressBar {
        let new = || {
            let style = ProgressStyle::with_template("{spinner:.cyan} {prefix:.bold} {elapsed:.dim} {wide_msg}")
                .expect("a fixed template");
            let line = self.area.add(ProgressBar::new_spinner().with_style(style).with_prefix(id.to_string()));
            line.enable_steady_tick(REDRAW);
            line
        };
        self.lines.lock().entry(id.clone()).or_insert_with(new).clone()
    }
}
