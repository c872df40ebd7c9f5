//! Folders that tools fill: dependencies, caches and build output.

use std::collections::{BTreeMap, BTreeSet};

use super::Rule;

const CACHES: &[&str] = &[
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".ipynb_checkpoints",
    ".tox",
    ".nox",
    ".gradle",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".parcel-cache",
    ".turbo",
    ".nyc_output",
    ".sass-cache",
    ".dart_tool",
    ".zig-cache",
];
const CACHE_FILES: &[&str] = &[".DS_Store", "Thumbs.db", ".coverage", ".eslintcache", "nohup.out"];
const DEPENDENCIES: &[&str] = &["node_modules", "bower_components", ".venv", ".eggs", ".pnpm-store", ".terraform"];
/// Below these, a folder with such a name is somebody's sample.
const FIXTURES: &[&str] = &["fixtures", "__fixtures__", "fixture", "testdata", "test-data", "test_data"];
const COMPILED: &[&str] =
    &["o", "obj", "a", "so", "dylib", "dll", "exe", "bin", "class", "jar", "rlib", "wasm", "pyc", "map", "whl", "tgz"];
const BUNDLED: &[&str] = &["js", "mjs", "cjs", "css", "html", "gz", "zip"];
const SOURCE: &str = "astro bash bats c cc cjs clj cljs cpp cs cts cxx dart elm erl ex exs fs go groovy h hh hpp hs java \
                      jl js jsx kt kts lua m mjs ml mm mts nim php pl pm proto ps1 py pyi r rb rs scala sh sql svelte \
                      swift tf ts tsx vue zig";
/// A tool puts one of these in the folder that it fills.
const TAGS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta/", "CMakeCache.txt", "build.ninja"];
const GENERATED: &[&str] = &["_build", "_site", "htmlcov", "site-packages", "Pods", "CMakeFiles"];
/// People give these names to source too, so the name alone does not settle what is in such a folder.
const OUTPUT_NAMES: &[&str] = &["target", "build", "dist", "out", "obj", "coverage", "vendor", "deps"];
/// The files at the top of a project. One that starts with a dot is an ending. Those of Make and CMake are left out,
/// because they lie among the source too.
const MANIFESTS: &str = "package.json tsconfig.json composer.json Cargo.toml pyproject.toml setup.py go.mod pom.xml \
                         .gradle .gradle.kts .sbt .csproj .fsproj Gemfile mix.exs pubspec.yaml Package.swift";

/// The files and folders among `paths` that look like junk, a folder with its final slash.
pub(super) fn folders(paths: &BTreeSet<&str>) -> Vec<(String, Rule)> {
    let mut found = BTreeMap::new();
    for path in paths {
        let parts: Vec<_> = path.split('/').collect();
        let mut is_in_junk = false;
        for depth in 0..parts.len() - 1 {
            if FIXTURES.contains(&parts[depth]) {
                break;
            }
            if let Some(rule) = judge(&parts[..depth], parts[depth], &parts[depth + 1..]) {
                is_in_junk = true;
                let known = found.entry(parts[..=depth].join("/") + "/").or_insert(rule);
                // A tool that tags its own folder has settled the matter.
                if rule.is_left_out() {
                    *known = rule;
                }
            }
        }
        let name = parts[parts.len() - 1];
        let is_cache = CACHE_FILES.contains(&name) || name.ends_with(".pyc");
        if is_cache && !is_in_junk && !is_fixture(path) {
            found.insert((*path).to_owned(), Rule::Cache);
        }
    }
    found.into_iter().collect()
}

/// Names that people also give to source, such as `build`, count only with output inside.
fn judge(above: &[&str], name: &str, inside: &[&str]) -> Option<Rule> {
    if CACHES.contains(&name) || name.ends_with(".egg-info") || inside == ["CACHEDIR.TAG"] {
        return Some(Rule::Cache);
    }
    if DEPENDENCIES.contains(&name) || inside == ["pyvenv.cfg"] {
        return Some(Rule::Dependencies);
    }
    let extension = inside.last().and_then(|file| Some(file.rsplit_once('.')?.1)).unwrap_or_default();
    let is_compiled = COMPILED.contains(&extension);
    let is_output = match (name, inside) {
        _ if above.contains(&"src") => false,
        ("target", ["debug" | "release" | "classes", _, ..]) => true,
        ("build", ["CMakeCache.txt"] | ["CMakeFiles" | "classes" | "static", _, ..]) => true,
        ("build", ["lib", _, ..]) => extension == "py" || is_compiled,
        ("coverage", ["lcov.info"] | ["lcov-report", _, ..]) | ("htmlcov", ["index.html"]) => true,
        ("dist", _) => is_compiled || BUNDLED.contains(&extension),
        ("target" | "build" | "_build" | "out" | "obj", _) => is_compiled,
        _ => false,
    };
    is_output.then_some(Rule::BuildOutput)
}

/// Whether a folder of this name holds dependencies or a cache, wherever it is.
pub(super) fn is_filled_by_tools(name: &str) -> bool {
    CACHES.contains(&name) || DEPENDENCIES.contains(&name)
}

/// A package manager writes it, and it belongs with the manifest beside it.
pub fn is_lock_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    name.split(['.', '-', '_']).any(|word| ["lock", "lockb", "lockfile", "shrinkwrap"].contains(&word))
        || ["go.sum", "go.work.sum", "package.resolved"].contains(&name.as_str())
}

/// Whether a file is code, going by its extension.
pub(crate) fn is_source(path: &str) -> bool {
    let is_known = |extension: &str| SOURCE.split(' ').any(|known| known.eq_ignore_ascii_case(extension));
    path.rsplit_once('.').is_some_and(|(_, extension)| is_known(extension))
}

/// Whether a file lies in a folder of samples for tests.
pub(crate) fn is_fixture(path: &str) -> bool {
    path.split('/').any(|part| FIXTURES.contains(&part))
}

/// Whether a tool made what is in `folder`, so that no code in it is work. `names_in` lists a folder. Folders have
/// their final slash, and the top is empty.
pub fn is_tool_output(folder: &str, names_in: impl Fn(&str) -> Vec<String>) -> bool {
    let path = folder.trim_end_matches('/');
    let (parent, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    let is_beside_manifest = || parent.is_empty() || names_in(parent).iter().any(|file| is_manifest(file));
    name.starts_with('.')
        || is_filled_by_tools(name)
        || GENERATED.contains(&name)
        || (OUTPUT_NAMES.contains(&name) && is_beside_manifest())
        || is_tagged(&names_in(folder))
}

/// After `cmake .` or `python -m venv .` the tag lies among the source, and says nothing about the folder.
fn is_tagged(names: &[String]) -> bool {
    names.iter().any(|name| TAGS.contains(&name.as_str()))
        && !names.iter().any(|name| is_manifest(name) || name == "CMakeLists.txt")
}

fn is_manifest(name: &str) -> bool {
    MANIFESTS.split(' ').any(|known| if known.starts_with('.') { name.ends_with(known) } else { name == known })
}

/// Whether an ignored file outside of [`is_tool_output`] is code that somebody wrote. Bundlers write to any depth, as in
/// `public/build`.
pub fn is_written_source(path: &str) -> bool {
    let parts: Vec<_> = path.split('/').collect();
    let is_hidden = parts.iter().any(|part| part.starts_with('.'));
    let is_bundle = path.rsplit_once('.').is_some_and(|(_, extension)| BUNDLED.contains(&extension))
        && parts.windows(2).any(|pair| OUTPUT_NAMES.contains(&pair[1]) && !["src", "lib"].contains(&pair[0]));
    is_source(path) && !is_hidden && !is_bundle
}
