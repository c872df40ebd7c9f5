use shiftwork_core::Config;
use shiftwork_core::config::{Layer, Loaded};
use shiftwork_core::item::Item;
use shiftwork_core::role::Role;
use shiftwork_core::rules::Targets;

const BRANCHES: &str = "deploy.branches = { dev = 'develop', staging = 'stg', production = 'main' }";

/// The base and the `done` role, or `error`.
fn target(config: &str, body: &str) -> String {
    let config = Loaded::from_layers(&[Layer::from_toml("test", &format!("tracker = 'github'\n{config}")).unwrap()])
        .unwrap()
        .config;
    let targets = Targets { config: &config, done: &config.github.labels.build.done, default_branch: "main" };
    let item = Item { body: body.into(), ..Item::new("T-1".parse().unwrap(), "A task", Role::Ready) };
    targets.base(&item).and_then(|base| Ok(format!("{base} {}", targets.done_at(&base)?))).unwrap_or("error".into())
}

#[test]
fn the_base_and_done_follow_the_environment() {
    let section = |text: &str| {
        format!("Intro.\r\n\r\n## Target Backend Environment\r\n\r\n{text}\r\n\r\n## Notes\r\nNot production.")
    };
    let table = [
        (String::new(), String::new(), "main status:done"),
        ("base = 'develop'".into(), String::new(), "error"),
        ("base = 'develop'\ngithub.labels.build.done = 'shipped'".into(), String::new(), "develop shipped"),
        (
            "base = 'develop'\ngithub.labels.build.done = { dev = 'x', production = 'x' }".into(),
            String::new(),
            "develop x",
        ),
        ("github.labels.build.done = { dev = 'x', production = 'y' }".into(), String::new(), "error"),
        (format!("{BRANCHES}\nbase = 'develop'"), String::new(), "develop status:on-dev"),
        (BRANCHES.into(), section("Staging"), "stg status:on-stg"),
        (BRANCHES.into(), "**Target Backend Environment:** `prod`".into(), "main status:done"),
        (BRANCHES.into(), section("None - no runtime change"), "main status:done"),
        (BRANCHES.into(), section(""), "main status:done"),
        (BRANCHES.into(), section("mars"), "error"),
        (BRANCHES.into(), section("dev or staging"), "error"),
        (format!("{BRANCHES}\ntarget_env = 'dev'"), section("staging"), "develop status:on-dev"),
        ("deploy.branches = { dev = 'main', production = 'main' }".into(), String::new(), "main status:done"),
    ];
    for (config, body, expected) in table {
        assert_eq!(target(&config, &body), expected, "{config}\n{body}");
    }
}

#[test]
fn branches_that_others_build_on_are_shared_and_give_the_roles_in_use() {
    let mut config = Config { base: Some("trunk".into()), ..Config::default() };
    config.deploy.branches = [("dev".into(), "trunk".into()), ("staging".into(), "stg".into())].into();
    let targets = Targets { config: &config, done: &config.github.labels.build.done, default_branch: "main" };
    assert_eq!(["main", "trunk", "stg", "task/T-1"].map(|branch| targets.is_shared(branch)), [true, true, true, false]);
    let done = |name: &str| Role::Done(format!("status:{name}"));
    assert_eq!(targets.roles_in_use(), [Role::Ready, Role::Claimed, Role::Blocked, done("on-dev"), done("on-stg")]);
}
