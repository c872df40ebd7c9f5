//! Running a test again as root or as an ordinary user, with each back end, in a network that has only loopback.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use shiftwork_testkit::world::write_script;

use crate::support::succeeds;

const INSIDE: &str = "SHIFTWORK_TEST_SETTING";
const NOBODY: &str = "65534";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Setting {
    BubblewrapAsRoot,
    BubblewrapAsUser,
    /// Root can make namespaces anywhere, so here `bwrap` is a script that fails.
    LandlockAsRoot,
    /// User namespaces are really denied.
    LandlockAsUser,
}

impl Setting {
    pub fn is_landlock(self) -> bool {
        matches!(self, Self::LandlockAsRoot | Self::LandlockAsUser)
    }

    /// Runs the calling test again in this setting, where it then calls `test`.
    pub fn enter(self, test: impl FnOnce()) {
        if std::env::var_os(INSIDE).is_some() {
            assert_eq!(rustix::process::geteuid().is_root(), self.is_root());
            return test();
        }
        let is_root = rustix::process::geteuid().is_root();
        assert!(is_root || !self.is_root(), "this test needs root");
        // An ordinary user may not be able to reach the build.
        let dir = tempfile::tempdir().unwrap();
        fs::set_permissions(dir.path(), fs::Permissions::from_mode(0o755)).unwrap();
        link_or_copy(&std::env::current_exe().unwrap(), &dir.path().join("tests"));
        link_or_copy(env!("CARGO_BIN_EXE_shiftwork").as_ref(), &dir.path().join("shiftwork"));
        if self == Self::LandlockAsRoot {
            write_script(&dir.path().join("bin/bwrap"), "echo 'bwrap: not allowed here' >&2; exit 1");
        }
        let mut words = vec![];
        if self.is_root() {
            words.extend(["unshare", "--net", "--mount", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"]);
        } else {
            if is_root {
                words.extend(["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]);
            }
            words.extend(["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--unshare-net"]);
            words.extend(self.is_landlock().then_some("--disable-userns"));
        }
        let mut again = Command::new(words[0]);
        again.args(&words[1..]).arg(dir.path().join("tests")).current_dir(dir.path()).env_clear();
        again.args(["--ignored", "--exact", std::thread::current().name().unwrap()]);
        again.envs(std::env::vars().filter(|(name, _)| name.starts_with("SHIFTWORK_")));
        again.env("PATH", format!("{}/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", dir.path().display()));
        let said = succeeds(again.env("SHIFTWORK_BINARY", dir.path().join("shiftwork")).env(INSIDE, "1"));
        assert!(said.contains(" 1 passed"), "{said}");
    }

    fn is_root(self) -> bool {
        matches!(self, Self::BubblewrapAsRoot | Self::LandlockAsRoot)
    }
}

fn link_or_copy(from: &Path, to: &Path) {
    fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop)).unwrap();
}

/// Declares a test for each setting from a function of it.
macro_rules! in_each_setting {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            $crate::sandbox::setting::in_each_setting!(@ $test:
                bubblewrap_as_root BubblewrapAsRoot, bubblewrap_as_user BubblewrapAsUser,
                landlock_as_root LandlockAsRoot, landlock_as_user LandlockAsUser);
        }
    )*};
    (@ $test:ident: $($name:ident $setting:ident),*) => {$(
        #[test]
        #[ignore = "interop: needs Linux with bubblewrap, user namespaces and Landlock"]
        fn $name() {
            let setting = $crate::sandbox::setting::Setting::$setting;
            setting.enter(|| super::$test(setting));
        }
    )*};
}
pub(crate) use in_each_setting;
