//! Reading and making objects without touching an index or a checkout.

use std::io::{self, Read};

use jiff::Timestamp;
use shiftwork_core::Result;
use shiftwork_lease::Oid;

use crate::{Git, Repo};

/// fast-import commits onto a ref. This one is reset before the stream ends, so it is never written.
pub(crate) const NOWHERE: &str = "refs/shiftwork/nowhere";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TreeEntry {
    pub path: String,
    pub mode: String,
    pub oid: Oid,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blob<'a> {
    Whole(&'a [u8]),
    TooLarge,
    Missing,
}

impl<'a> Blob<'a> {
    pub fn bytes(self) -> Option<&'a [u8]> {
        if let Self::Whole(bytes) = self { Some(bytes) } else { None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Author {
    pub name: String,
    pub email: String,
}

impl Author {
    pub fn shiftwork() -> Self {
        Self { name: "Shiftwork".into(), email: "shiftwork@localhost".into() }
    }

    pub fn variables(&self) -> [(&'static str, &str); 4] {
        [
            ("GIT_AUTHOR_NAME", &self.name),
            ("GIT_AUTHOR_EMAIL", &self.email),
            ("GIT_COMMITTER_NAME", &self.name),
            ("GIT_COMMITTER_EMAIL", &self.email),
        ]
    }
}

impl Git {
    #[must_use]
    pub fn by(self, author: &Author) -> Self {
        author.variables().into_iter().fold(self, |git, (name, value)| git.env(name, value))
    }
}

impl Repo {
    /// The person whom git would credit, if it knows one.
    pub fn user(&self) -> Option<Author> {
        let ident = self.git(["var", "GIT_COMMITTER_IDENT"]).text().ok()?;
        let (name, rest) = ident.split_once(" <")?;
        Some(Author { name: name.into(), email: rest.split_once('>')?.0.into() })
    }

    /// Whether the user signs their commits.
    pub fn signs(&self) -> bool {
        self.git(["config", "--type=bool", "commit.gpgSign"]).text().is_ok_and(|value| value == "true")
    }

    pub fn read_files(&self, files: &[(&Oid, &str)]) -> Result<Vec<Option<Vec<u8>>>> {
        self.read_blobs(files.iter().map(|(commit, path)| format!("{commit}:{path}")))
    }

    pub fn read_blobs(&self, names: impl Iterator<Item = String>) -> Result<Vec<Option<Vec<u8>>>> {
        self.map_blobs(names, u64::MAX, |blob| blob.bytes().map(Vec::from))
    }

    /// One process for any number of objects, of which one is in memory at a time, and none above `limit` bytes.
    pub fn map_blobs<T>(
        &self,
        names: impl Iterator<Item = String>,
        limit: u64,
        mut map: impl FnMut(Blob<'_>) -> T,
    ) -> Result<Vec<T>> {
        let request: String = names.map(|name| name + "\n").collect();
        if request.is_empty() {
            return Ok(vec![]);
        }
        if self.is_partial() {
            self.fetch_missing(&request);
        }
        self.git(["cat-file", "--batch=%(objecttype) %(objectsize)", "--buffer"]).input(request).stream(|output| {
            let mut header = String::new();
            let mut content = vec![];
            let mut mapped = vec![];
            while output.read_line(&mut header)? > 0 {
                let found = header.trim_end().split_once(' ');
                mapped.push(map(match found.and_then(|(kind, size)| Some((kind, size.parse::<u64>().ok()?))) {
                    None => Blob::Missing,
                    Some(("blob", size)) if size <= limit => {
                        content.resize(size as usize + 1, 0);
                        output.read_exact(&mut content)?;
                        Blob::Whole(&content[..size as usize])
                    }
                    Some((kind, size)) => {
                        io::copy(&mut output.take(size + 1), &mut io::sink())?;
                        if kind == "blob" { Blob::TooLarge } else { Blob::Missing }
                    }
                }));
                header.clear();
            }
            Ok(mapped)
        })
    }

    /// The files of `commit` at or under `paths`.
    pub fn list_files(&self, commit: &Oid, paths: &[&str]) -> Result<Vec<TreeEntry>> {
        let entry = |line: &str| {
            let (about, path) = line.split_once('\t')?;
            let mode = about.split_once(' ')?.0;
            let oid = about.rsplit_once(' ')?.1;
            Some(TreeEntry { path: path.into(), mode: mode.into(), oid: Oid::new(oid) })
        };
        self.git(["ls-tree", "-r", "-z", commit.as_str(), "--"]).args(paths).stream(|output| {
            let mut entries = vec![];
            let mut line = vec![];
            while output.read_until(0, &mut line)? > 0 {
                entries.extend(entry(String::from_utf8_lossy(&line).trim_end_matches('\0')));
                line.clear();
            }
            Ok(entries)
        })
    }

    /// A commit of `files`, each a path, a mode and its bytes. With `inherit` it keeps the first parent's other files.
    pub fn commit_files(
        &self,
        files: &[(&str, &str, &[u8])],
        (parents, inherit): (&[Oid], bool),
        author: &Author,
        message: &str,
    ) -> Result<Oid> {
        let data = |bytes: &[u8]| [format!("data {}\n", bytes.len()).as_bytes(), bytes, b"\n"].concat();
        let Author { name, email } = author;
        let now = Timestamp::now().as_second();
        let mut stream = format!("commit {NOWHERE}\nmark :1\ncommitter {name} <{email}> {now} +0000\n").into_bytes();
        stream.extend(data(message.as_bytes()));
        for (at, parent) in parents.iter().enumerate() {
            stream.extend(format!("{} {parent}\n", if at == 0 { "from" } else { "merge" }).bytes());
        }
        if !inherit {
            stream.extend(b"deleteall\n");
        }
        for (path, mode, bytes) in files {
            let quoted = path.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            stream.extend(format!("M {mode} inline \"{quoted}\"\n").bytes());
            stream.extend(data(bytes));
        }
        stream.extend(format!("\nget-mark :1\nreset {NOWHERE}\n\ndone\n").bytes());
        self.git(["fast-import", "--quiet", "--done"]).input(stream).oid()
    }

    /// For each list of parents, a commit with no files.
    pub(crate) fn commit_joins(&self, parents: &[&[Oid]], message: &str) -> Result<Vec<Oid>> {
        let Author { name, email } = Author::shiftwork();
        let now = Timestamp::now().as_second();
        let mut stream = String::new();
        for parents in parents {
            stream += &format!("commit {NOWHERE}\nmark :1\ncommitter {name} <{email}> {now} +0000\n");
            stream += &format!("data {}\n{message}\n", message.len());
            stream.extend(parents.iter().map(|parent| format!("merge {parent}\n")));
            stream += &format!("\nget-mark :1\nreset {NOWHERE}\n\n");
        }
        let commits = self.git(["fast-import", "--quiet", "--done"]).input(stream + "done\n").text()?;
        Ok(commits.lines().map(Oid::new).collect())
    }

    pub fn commit_tree(&self, tree: &Oid, parents: &[Oid], author: &Author, message: &str) -> Git {
        let parents = parents.iter().flat_map(|parent| ["-p", parent.as_str()]);
        self.git(["commit-tree", tree.as_str()]).args(parents).by(author).input(message)
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        if let Some((known, tree)) = &*self.last_tree.lock()
            && known == commit
        {
            return Ok(tree.clone());
        }
        let tree = self.git(["rev-parse", "--verify", "--end-of-options", &format!("{commit}^{{tree}}")]).oid()?;
        *self.last_tree.lock() = Some((commit.clone(), tree.clone()));
        Ok(tree)
    }

    /// `git diff-tree -r`. Left to itself it would hide a submodule that has `ignore = all`, and first read the user's
    /// index, whose size is that of the whole repository.
    pub fn diff_tree<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Git {
        self.git(["diff-tree", "-r", "--ignore-submodules=none"])
            .args(args)
            .env("GIT_INDEX_FILE", self.state_dir().join("no-index"))
    }

    /// The diff between two commits or trees, with renames found.
    pub fn patch(&self, from: &Oid, to: &Oid) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.diff_tree(["-p", "-M", from.as_str(), to.as_str()]).bytes()?).into_owned())
    }

    pub(crate) fn changed_paths(&self, from: &Oid, to: &Oid) -> Result<Vec<String>> {
        let paths = self.diff_tree(["-z", "--name-only", from.as_str(), to.as_str()]).fields()?;
        Ok(paths.iter().map(|path| crate::tree::text(path)).collect())
    }
}
