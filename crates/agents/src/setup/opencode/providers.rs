//! The variables and the hosts of the vendors that OpenCode can call.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;

use serde::Deserialize;

use crate::setup::{User, hosts_of};

/// Those for which OpenCode's catalogue names no address, or not all. Each has its id, its variables and its hosts.
const KNOWN: [(&str, &str, &str); 10] = [
    ("anthropic", "ANTHROPIC_API_KEY", "api.anthropic.com"),
    ("openai", "OPENAI_API_KEY", "api.openai.com auth.openai.com chatgpt.com"),
    ("google", "GOOGLE_GENERATIVE_AI_API_KEY GEMINI_API_KEY GOOGLE_API_KEY", "generativelanguage.googleapis.com"),
    ("github-copilot", "", "*.githubcopilot.com"),
    ("openrouter", "OPENROUTER_API_KEY", "openrouter.ai"),
    ("opencode", "OPENCODE_API_KEY", "opencode.ai"),
    ("xai", "XAI_API_KEY", "api.x.ai"),
    ("groq", "GROQ_API_KEY", "api.groq.com"),
    ("mistral", "MISTRAL_API_KEY", "api.mistral.ai"),
    ("cerebras", "CEREBRAS_API_KEY", "api.cerebras.ai"),
];

#[derive(Default)]
pub struct Provider {
    pub id: String,
    pub variables: Vec<String>,
    pub hosts: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CatalogueEntry {
    env: Vec<String>,
    api: Option<String>,
}

pub fn find(id: &str, user: &User<'_>) -> Provider {
    let words = |list: &str| list.split_whitespace().map(String::from).collect();
    if let Some((_, variables, hosts)) = KNOWN.iter().find(|(known, ..)| *known == id) {
        return Provider { id: id.into(), variables: words(variables), hosts: words(hosts) };
    }
    let entry = catalogue(user).and_then(|mut all| all.remove(id)).unwrap_or_default();
    Provider { id: id.into(), variables: entry.env, hosts: hosts_of(entry.api.as_deref()).collect() }
}

/// The ids of those whose key is in a variable.
pub fn with_key(user: &User<'_>) -> Vec<String> {
    let has_key = KNOWN.iter().filter(|(_, variables, _)| variables.split_whitespace().any(|name| user.has(name)));
    has_key.map(|(id, ..)| (*id).to_owned()).collect()
}

/// The copy that the user's own OpenCode has fetched.
fn catalogue(user: &User<'_>) -> Option<BTreeMap<String, CatalogueEntry>> {
    let file = File::open(user.xdg_folder("XDG_CACHE_HOME", ".cache").join("opencode/models.json")).ok()?;
    serde_json::from_reader(BufReader::new(file)).ok()
}
