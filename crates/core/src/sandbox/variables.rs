//! Which of the user's variables a confined process gets.

use std::sync::LazyLock;

use crate::pattern::Regex;
use crate::secrets::{Secrets, is_credential, is_secret_name};

const HARMLESS: &str = "PATH USER LOGNAME SHELL LANG LANGUAGE TZ TERM COLORTERM NO_COLOR FORCE_COLOR CI \
    SOURCE_DATE_EPOCH MAKEFLAGS CC CXX AR LD CFLAGS CXXFLAGS CPPFLAGS LDFLAGS GIT_CONFIG_NOSYSTEM \
    GOFLAGS GOPROXY GOSUMDB GONOSUMDB GONOPROXY GOPRIVATE GOINSECURE GOTOOLCHAIN GOOS GOARCH GOEXPERIMENT GO111MODULE \
    JAVA_OPTS JAVA_TOOL_OPTIONS MAVEN_OPTS GRADLE_OPTS DEVELOPER_DIR SDKROOT MACOSX_DEPLOYMENT_TARGET";
const HARMLESS_PREFIXES: &str = "LC_ GIT_AUTHOR_ GIT_COMMITTER_ CARGO_ RUST CGO_ NODE_ NPM_CONFIG_ PNPM_ YARN_ \
    COREPACK_ PIP_ PYTHON UV_ POETRY_ PYENV_ RBENV_ ASDF_ CMAKE_ NIX_CFLAGS NIX_LD NIX_CC NIX_BINTOOLS";

/// Each holds paths of a toolchain or of certificates, which can be read.
pub const LOCATIONS: &str = "JAVA_HOME M2_HOME MAVEN_HOME GRADLE_HOME ANDROID_HOME ANDROID_SDK_ROOT ANDROID_NDK_HOME \
    GOROOT RUSTUP_HOME DOTNET_ROOT NVM_DIR VOLTA_HOME PYENV_ROOT RBENV_ROOT ASDF_DIR ASDF_DATA_DIR GEM_PATH \
    CUDA_HOME OPENSSL_DIR LIBCLANG_PATH PKG_CONFIG_PATH LD_LIBRARY_PATH LIBRARY_PATH CPATH LOCALE_ARCHIVE \
    PLAYWRIGHT_BROWSERS_PATH PIP_FIND_LINKS SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE NODE_EXTRA_CA_CERTS \
    REQUESTS_CA_BUNDLE CURL_CA_BUNDLE AWS_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT CARGO_HTTP_CAINFO NPM_CONFIG_CAFILE";

/// These name a place to write to, or a way out. Without them a tool uses its private home and the sandbox's proxy.
static REPLACED: LazyLock<Regex> = LazyLock::new(|| {
    let place = r"^(OLD)?PWD$|^(HOME|TMPDIR|SHLVL|_|VIRTUAL_ENV|GOPATH|GOBIN|GOENV|GO(MOD)?CACHE)$|^XDG_";
    let of_a_tool = r"(_HOME|_DIR|_PREFIX|_CACHE|_FOLDER|CACHEPREFIX|USERBASE|USERCONFIG|CONFIG_FILE|ENVIRONMENT)$";
    Regex::new(&format!(
        "{place}|(^|_)(HTTPS?|ALL|NO)_PROXY$|^(CARGO|NPM|PNPM|YARN|COREPACK|PIP|PYTHON|UV|POETRY).*{of_a_tool}|_PROXY$"
    ))
    .unwrap()
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    Passed,
    /// The sandbox has its own.
    Replaced,
    /// Only `agent.pass_env` lets it in.
    Withheld,
}

pub fn treatment(name: &str) -> Treatment {
    // npm and curl read theirs in either case.
    let upper = name.to_ascii_uppercase();
    let is_in = |list: &str| list.split(' ').any(|known| known == upper);
    if is_in(HARMLESS) || is_in(LOCATIONS) {
        Treatment::Passed
    } else if is_credential(name) || holds_login(name) {
        Treatment::Withheld
    } else if REPLACED.is_match(&upper) {
        Treatment::Replaced
    } else if HARMLESS_PREFIXES.split(' ').any(|prefix| upper.starts_with(prefix)) {
        Treatment::Passed
    } else {
        Treatment::Withheld
    }
}

/// What a confined process sees of a variable that is [`Treatment::Passed`]. `None` if a login cannot be taken out of it.
pub fn confined_value(name: &str, value: &str, secrets: &Secrets) -> Option<String> {
    // A weak password may well be the name of a folder.
    let is_paths = name == "PATH" || LOCATIONS.split(' ').any(|known| known.eq_ignore_ascii_case(name));
    if is_paths && !value.contains("://") {
        return Some(value.into());
    }
    secrets.without_logins(value).filter(|value| !sets_login(value))
}

/// Whether a login is given a value anywhere in `text`, as in `-Dproxy.password=x`.
pub fn sets_login(text: &str) -> bool {
    static SETTING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?i-u)(token|password|secret)s?["']?\s*[=:]"#).unwrap());
    SETTING.is_match(text)
}

/// For a variable, or a key in a tool's settings.
pub fn holds_login(name: &str) -> bool {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)auth($|[^o])|authorization|user_?name|smtppass|[-.]key$|header|(^|[-._])pat$").unwrap()
    });
    is_secret_name(name) || LOGIN.is_match(name)
}
