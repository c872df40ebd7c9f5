//! Reading settings that may be blank.

/// A setting without the space around it, unless it is blank.
pub(crate) fn given(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().map(str::trim).filter(|text| !text.is_empty())
}
