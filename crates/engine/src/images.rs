//! Fetching an item's images for a run. One that cannot be had is a warning, and the run goes on.

use shiftwork_core::item::Item;
use shiftwork_core::job::Job;
use shiftwork_core::prompt::{self, Context, Image};
use shiftwork_core::rules::Facts;
use shiftwork_core::rules::images::{self, ImageFile, LeftOut};
use shiftwork_core::text::one_line;

use crate::claim::{Claim, Flow};

const MAX_LEFT_OUT_LISTED: usize = 20;
const NAME_CHARS: usize = 300;

/// The files for a run of `job`, which `context` then names. `item` and `facts` are those that it was made from.
pub(crate) fn fetch(
    claim: &Claim<'_>,
    job: Job,
    item: &Item,
    facts: &mut Facts,
    context: &mut Context,
) -> Flow<Vec<ImageFile>> {
    if !images::are_given_to(job) {
        return Ok(vec![]);
    }
    let ports = &claim.engine.ports;
    let warn = |text: String| claim.engine.warn(Some(claim.id()), &claim.sanitize(&text));
    let attached = ports.tracker.attached_images(item).unwrap_or_else(|error| {
        warn(format!("going on without the attached images: {}", error.message));
        let source = prompt::verbatim("the tracker", "The list of attachments");
        context.images_left_out.push(Image { outcome: LeftOut::Unavailable.to_string(), source });
        vec![]
    });
    let selection = claim.survey.apply(facts, |facts, policy| images::select(item, &attached, facts, policy))?;
    context.untrusted_images = selection.untrusted;
    if selection.untrusted > 0 {
        let count = selection.untrusted;
        warn(format!("going on without {count} of the attached images: the uploader is not known to be trusted"));
    }

    let started = ports.clock.uptime();
    let mut files = vec![];
    let mut downloads = 0;
    for wanted in selection.wanted {
        claim.check_not_halted()?;
        let mut detail = String::new();
        let outcome = match images::exhausted(files.len(), downloads, ports.clock.uptime().saturating_sub(started)) {
            Some(why) => Err(why),
            None => match ports.tracker.download(item, &wanted.link, images::MAX_BYTES) {
                Ok(download) => images::admit(download, files.len() + 1),
                Err(error) => {
                    detail = format!(": {}", error.message);
                    Err(LeftOut::Unavailable)
                }
            },
        };
        downloads += usize::from(!matches!(outcome, Err(LeftOut::Elsewhere)));
        // Redacted before it is cut, since half a secret is not recognised.
        let name = one_line(&claim.engine.settings.secrets.redact(&wanted.name), NAME_CHARS);
        let source = prompt::verbatim(&wanted.from, &name);
        match outcome {
            Ok(file) => {
                context.images.push(Image { outcome: file.placeholder(), source });
                files.push(file);
            }
            Err(why) if context.images_left_out.len() < MAX_LEFT_OUT_LISTED => {
                warn(format!("going on without the image {name}: {why}{detail}"));
                context.images_left_out.push(Image { outcome: why.to_string(), source });
            }
            Err(_) => context.more_images_left_out += 1,
        }
    }
    if context.more_images_left_out > 0 {
        warn(format!("going on without {} more of the images", context.more_images_left_out));
    }
    Ok(files)
}
