use shiftwork_core::item::{Item, Priority};
use shiftwork_core::role::{Role, RoleNames};
use shiftwork_core::rules::scope::{self, Repos};
use shiftwork_lease::ledger::Part;

fn part(repo: &str, after: &[&str]) -> Part {
    let after = after.iter().map(|name| name.to_string()).collect();
    Part { repo: repo.into(), title: "Do".into(), scope: "Its half.".into(), after }
}

#[test]
fn a_placement_names_known_repositories_once_each_and_producers_first() {
    let repos = Repos::new("web", &[], &["Repo: api", "type:bug", "repo:"].map(String::from));
    assert_eq!(repos.known, ["web", "api"]);
    assert_eq!(
        repos.accept(&[part("API", &[]), part("Web", &["Api"])]),
        Ok(vec![part("api", &[]), part("web", &["api"])])
    );
    let untitled = || Part { title: " ".into(), ..part("web", &[]) };
    assert!(repos.accept(&[untitled()]).is_ok());
    for (parts, fault) in [
        (vec![part("cli", &[])], "not one of"),
        (vec![part("web", &[]), part("WEB", &[])], "two parts"),
        (vec![part("api", &[]), untitled()], "needs a title"),
        (vec![part("web", &["api"]), part("api", &[])], "listed before"),
    ] {
        assert!(repos.accept(&parts).unwrap_err().contains(fault), "{fault}");
    }
}

#[test]
fn a_sibling_inherits_all_but_roles_and_repositories() {
    let labels = ["billing", "status:ready", "repo:web", "repo:api"].map(String::from).into();
    let original = Item { labels, priority: Priority::High, ..Item::new("T-1".parse().unwrap(), "Both", Role::Ready) };
    let [api, web] = ["api", "web"].map(|repo| scope::sibling(&original, &part(repo, &[]), &[], &RoleNames::default()));
    assert_eq!((api.labels, api.priority), (vec!["billing".into(), "repo:api".into()], Some(Priority::High)));
    assert_ne!(api.key, web.key);
    assert_eq!(scope::other_labels(&original, "web"), ["repo:api"]);
}
