//! The bare repository behind a fake forge.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub(crate) struct Bare {
    dir: PathBuf,
    relations: HashMap<(String, String), Relation>,
}

/// How a head stands to its base.
#[derive(Clone, Default)]
pub(crate) struct Relation {
    /// The tree of their merge, unless they conflict.
    pub merged_tree: Option<String>,
    pub behind: bool,
    pub contained: bool,
}

impl Bare {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, relations: HashMap::new() }
    }

    fn output(&self, args: &[&str], index: Option<PathBuf>, input: &str) -> Option<String> {
        let mut git = Command::new("git");
        git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_CONFIG_NOSYSTEM", "1");
        git.envs(index.map(|index| ("GIT_INDEX_FILE", index))).arg("--git-dir").arg(&self.dir);
        git.args(["-c", "user.name=forge", "-c", "user.email=forge@example.invalid"]).args(args);
        let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("git");
        child.stdin.take().expect("a pipe").write_all(input.as_bytes()).expect("git to read its input");
        let output = child.wait_with_output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).into())
    }

    fn run(&self, args: &[&str], index: Option<PathBuf>, input: &str) -> Option<String> {
        self.output(args, index, input).map(|text| text.trim_end().into())
    }

    pub fn file(&self, branch: &str, path: &str) -> Option<String> {
        self.output(&["cat-file", "blob", &format!("refs/heads/{branch}:{path}")], None, "")
    }

    fn ask(&self, args: &[&str]) -> Option<String> {
        self.run(args, None, "")
    }

    #[track_caller]
    pub fn must(&self, args: &[&str]) -> String {
        self.ask(args).unwrap_or_else(|| panic!("git {args:?} failed"))
    }

    pub fn branches(&self) -> HashMap<String, String> {
        let listed = self.must(&["for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads"]);
        listed.lines().filter_map(|line| line.split_once(' ')).map(|(name, tip)| (name.into(), tip.into())).collect()
    }

    /// The tip of a fork's branch, whose commits this repository then has too.
    pub fn take_from(&self, fork: &Self, branch: &str) -> Option<String> {
        let tip = fork.branches().remove(branch)?;
        if self.ask(&["cat-file", "-e", &tip]).is_none() {
            self.must(&["fetch", "--quiet", "--no-write-fetch-head", &fork.dir.to_string_lossy(), &tip]);
        }
        Some(tip)
    }

    /// The message of the branch's tip, and how many parents that has.
    pub fn last_commit(&self, branch: &str) -> (String, usize) {
        let show = |format: &str| self.must(&["log", "-1", format, &format!("refs/heads/{branch}")]);
        (show("--format=%B"), show("--format=%P").split_whitespace().count())
    }

    pub fn default_branch(&self) -> String {
        self.must(&["symbolic-ref", "--short", "HEAD"])
    }

    pub fn relation(&mut self, head: &str, base: &str) -> Relation {
        let key = (head.to_owned(), base.to_owned());
        if !self.relations.contains_key(&key) {
            let fork = self.ask(&["merge-base", head, base]).unwrap_or_default();
            let merged_tree = self.ask(&["merge-tree", "--write-tree", base, head]);
            self.relations.insert(key.clone(), Relation { merged_tree, behind: fork != base, contained: fork == head });
        }
        self.relations[&key].clone()
    }

    pub fn commit(&self, branch: &str, tree: &str, parents: &[&str], message: &str) -> String {
        let mut args = vec!["commit-tree", tree, "-m", message];
        args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        let commit = self.must(&args);
        self.must(&["update-ref", &format!("refs/heads/{branch}"), &commit]);
        commit
    }

    pub fn commit_file(&self, branch: &str, path: &str, content: &str) -> String {
        let branches = self.branches();
        let scratch = tempfile::tempdir().expect("a temporary folder");
        let parent = branches.get(branch).or(branches.get(&self.default_branch())).map(String::as_str);
        let git =
            |args: &[&str], input| self.run(args, Some(scratch.path().join("index")), input).expect("git to work");
        git(&["read-tree", parent.unwrap_or("--empty")], "");
        let blob = git(&["hash-object", "-w", "--stdin"], content);
        git(&["update-index", "--add", "--cacheinfo", &format!("100644,{blob},{path}")], "");
        self.commit(branch, &git(&["write-tree"], ""), parent.as_slice(), &format!("Change {path}"))
    }
}
