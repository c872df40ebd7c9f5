//! The demo's project: a greeter, its test, and either two tasks or a PRD.

use std::fs;
use std::path::Path;

use shiftwork_core::{Error, Result};
use shiftwork_git::Git;

pub const FEEDBACK: &str =
    "Please say so in the README too. Append `It speaks English, French and German.` to `README.md`.";

pub const PRD_PATH: &str = "prds/french.md";
pub const ANSWER: &str = "Use the formal one. Append `fr Bonjour` to `greetings.txt`.";

pub const HARD_TASK: [&str; 2] = ["Greet in Spanish", "Append `es` to `languages.txt`."];

const CONFIG: &str = "source = \"files\"\nchecks = [\"sh test.sh\"]\ntests.paths = [\"languages.txt\"]\nreview.self_review = true\nstack.depth = 3\n";

const FILES: &[(&str, &str)] = &[
    ("README.md", "# Greeter\n\n`sh greet.sh en` says hello.\n"),
    ("examples.txt", "sh greet.sh en\n"),
    ("greet.sh", "#!/bin/sh\nsed -n \"s/^$1 //p\" greetings.txt\n"),
    ("greetings.txt", "en Hello\n"),
    ("languages.txt", "en\n"),
    (
        "test.sh",
        "#!/bin/sh\nwhile read -r language; do\n    [ -n \"$(sh greet.sh \"$language\")\" ] || { echo \"no greeting for $language\"; exit 1; }\ndone <languages.txt\n",
    ),
    ("stand-in.sh", include_str!("stand-in.sh")),
];

const PRDS: &[(&str, &str)] = &[(
    PRD_PATH,
    "---\nstatus: ready\n---\n# Greet French speakers\n\nFrench speakers are greeted in English today.\n\n\
     - The README says that we have it: Append `It also speaks French.` to `README.md`.\n\
     - The French greeting itself is TBD.\n",
)];

const TASKS: &[(&str, &str)] = &[
    (
        "tasks/T-1.md",
        "---\nid: T-1\nstatus: ready\npriority: high\n---\n# Greet in French and German\n\n## Acceptance criteria\n\n\
         - Append `fr Bonjour` to `greetings.txt`.\n- Append `de Hallo` to `greetings.txt`.\n\
         - Append `fr` to `languages.txt`.\n- Append `de` to `languages.txt`.\n",
    ),
    (
        "tasks/T-2.md",
        "---\nid: T-2\nstatus: ready\ndepends_on: [T-1]\n---\n# Show a French example\n\n\
         Append `sh greet.sh fr` to `examples.txt`.\n",
    ),
];

/// Makes `remote.git` and a clone of it for each of `clones`.
pub fn create(root: &Path, prd: bool, agent: &str, clones: &[&str]) -> Result<()> {
    Git::new(root, ["init", "--quiet", "--bare", "--initial-branch=main", "remote.git"]).run()?;
    for (at, name) in clones.iter().enumerate() {
        let settings = [
            format!("user.name={name}"),
            format!("user.email={name}@localhost"),
            "commit.gpgSign=false".into(),
            "core.hooksPath=.git/hooks".into(),
        ];
        let settings = settings.iter().flat_map(|setting| ["--config", setting]);
        Git::new(root, ["clone", "--quiet", "--origin=origin"]).args(settings).args(["remote.git", name]).run()?;
        let dir = root.join(name);
        if at == 0 {
            let command = if agent == "command" { "command = [\"sh\", \"stand-in.sh\"]\n" } else { "" };
            let config = format!("{CONFIG}\n[agent]\nkind = \"{agent}\"\n{command}");
            fs::create_dir(dir.join(if prd { "prds" } else { "tasks" })).map_err(Error::io(&dir))?;
            for (path, text) in
                FILES.iter().chain(if prd { PRDS } else { TASKS }).chain(&[("shiftwork.toml", &*config)])
            {
                fs::write(dir.join(path), text).map_err(Error::io(&dir))?;
            }
            Git::new(&dir, ["symbolic-ref", "HEAD", "refs/heads/main"]).run()?;
            Git::new(&dir, ["add", "--force", "."]).run()?;
            Git::new(&dir, ["commit", "--quiet", "-m", "Add a greeter, and work to do on it"]).run()?;
            Git::new(&dir, ["push", "--quiet", "--set-upstream", "origin", "main"]).run()?;
        }
    }
    Ok(())
}
