//! Choosing the model of a session.

use serde_json::{Value, json};
use shiftwork_core::json::list;

/// The models that a session offers.
pub struct Models {
    /// The id of the config option that sets the model. Older agents have a method of its own for that.
    option: Option<String>,
    pub current: Option<String>,
    pub offered: Vec<String>,
}

impl Models {
    /// From the result that opens a session.
    pub fn of(session: &Value) -> Self {
        let names = |values: &mut dyn Iterator<Item = &Value>, key: &str| {
            values.filter_map(|value| value[key].as_str().map(String::from)).collect()
        };
        match list(&session["configOptions"]).iter().find(|option| option["category"] == "model") {
            Some(option) => {
                let flat = list(&option["options"]);
                let grouped = flat.iter().flat_map(|group| list(&group["options"]));
                Self {
                    option: option["id"].as_str().map(String::from),
                    current: option["currentValue"].as_str().map(String::from),
                    offered: names(&mut flat.iter().chain(grouped), "value"),
                }
            }
            None => Self {
                option: None,
                current: session["models"]["currentModelId"].as_str().map(String::from),
                offered: names(&mut list(&session["models"]["availableModels"]).iter(), "modelId"),
            },
        }
    }

    pub fn is_config_option(&self) -> bool {
        self.option.is_some()
    }

    /// The method and the parameters that choose `model`, if it is offered.
    pub fn choice(&self, session: &str, model: &str) -> Option<(&'static str, Value)> {
        self.offered.iter().any(|offered| offered == model).then(|| match &self.option {
            Some(id) => ("session/set_config_option", json!({"sessionId": session, "configId": id, "value": model})),
            None => ("session/set_model", json!({"sessionId": session, "modelId": model})),
        })
    }
}
