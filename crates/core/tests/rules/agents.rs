//! Which agent does a job.

use shiftwork_core::Config;
use shiftwork_core::config::{Layer, Loaded};
use shiftwork_core::job::Job;
use shiftwork_core::role::Role;
use shiftwork_core::rules::limits::Pause;
use shiftwork_core::rules::{Fleet, agents};

use crate::case::item;

const AGENTS: &str = "[agent]\nkind = 'claude'\nmodel = 'small'\nfallback = 'spare'\nwrapper = ['jail']\nwithhold_env = ['A']\n\
    [agent.jobs.self-review]\nkind = 'codex'\n\
    [agents.Strong]\nmodel = 'large'\nwithhold_env = ['B']\n\
    [agents.spare]\nkind = 'codex'\nfallback = 'spare'\n";

fn load(toml: &str) -> shiftwork_core::Result<Config> {
    Ok(Loaded::from_layers(&[Layer::from_toml("shiftwork.toml", toml)?])?.config)
}

#[test]
fn a_label_picks_the_author_and_leaves_the_reviewer_as_it_is() {
    let config = load(AGENTS).unwrap();
    let with = |labels: &[&str]| {
        let case = item(Role::Ready).with(|case| case.item().labels = labels.iter().map(|it| (*it).into()).collect());
        case.facts.item.unwrap()
    };
    let wanted = |job| agents::wanted(Some(&with(&["ui", "Agent: strong"])), None, job, &config);
    assert_eq!([wanted(Job::Respond), wanted(Job::SelfReview)], [Some("Strong".into()), None]);
    assert!(agents::labelled(&with(&["agent:other"]), &config).unwrap_err().contains("only Strong, spare"));
    assert!(agents::labelled(&with(&["agent:spare", "agent:strong"]), &config).is_err());
    assert_eq!(agents::labelled(&with(&["agent:other"]), &Config::default()), Ok(None));
}

#[test]
fn a_named_agent_is_held_as_tightly_as_the_usual_one() {
    let config = load(AGENTS).unwrap();
    let strong = &config.agents["Strong"];
    assert_eq!((&strong.wrapper[..], &strong.withhold_env[..]), (&["jail".into()][..], &["A".into(), "B".into()][..]));
    assert_eq!(config.agents["spare"].model, None);
}

#[test]
fn a_fallback_works_only_while_the_first_is_paused_and_it_is_not() {
    let config = load(AGENTS).unwrap();
    let agent = |scopes: &[&str]| {
        let pause = |scope: &&str| Pause { scope: (*scope).into(), by: "a".into(), reason: "b".into(), until: None };
        let fleet = Fleet { pauses: scopes.iter().map(pause).collect(), ..Fleet::default() };
        fleet.agent_for(None, Job::Implement, &config).ok()
    };
    assert_eq!(agent(&["codex.spare"]), Some(None));
    assert_eq!(agent(&["claude"]), Some(Some("spare".into())));
    assert_eq!(agent(&["claude", "codex.spare"]), None);
    assert_eq!(agent(&["fleet"]), None);
}

#[test]
fn a_bad_setting_of_agents_or_evidence_is_named() {
    for (toml, expected) in [
        ("agent.escalate_to = 'strong'", "agent.escalate_to must be the name of"),
        ("[agents.a]\nfallback = 'b'", "agents.a.fallback must be the name of"),
        ("[agents.'a b']\nmodel = 'm'", "agents.a b must have a name"),
        ("[agents.a]\nmodle = 'm'", "Did you mean `agents.a.model`?"),
        ("[agents.a]\nstall = '0'", "agents.a.stall must be longer"),
        ("tests.report = '../a.xml'", "tests.report must"),
        ("protect = ['a[']", "protect must"),
    ] {
        let error = load(toml).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
