//! Which ignored files are somebody's code.

use shiftwork_core::change::{is_tool_output, is_written_source};

/// Whether `path` counts as work in a tree that also has the files `beside`.
fn is_work(path: &str, beside: &[&str]) -> bool {
    let names_in = |folder: &str| {
        let below = beside.iter().chain([&path]).filter_map(|file| file.strip_prefix(folder));
        below.filter_map(|rest| rest.split_inclusive('/').next()).map(str::to_owned).collect()
    };
    is_written_source(path) && !path.match_indices('/').any(|(at, _)| is_tool_output(&path[..=at], names_in))
}

#[test]
fn source_is_work_under_a_name_that_output_has_too() {
    for (path, beside) in [
        ("src/build/plan.js", "package.json"),
        ("src/build/plan.c", "src/Makefile"),
        ("src/build/plan.c", "src/CMakeLists.txt"),
        ("app/build/plan.py", "app/test_setup.py"),
        ("pkg/tools/coverage/report.go", "go.mod"),
        ("src/main/java/shop/out/Port.java", "pom.xml"),
    ] {
        assert!(is_work(path, &[beside]), "{path} beside {beside}");
    }
}

#[test]
fn source_is_work_where_a_tool_has_built_in_place() {
    assert!(is_work("firmware/lib/new.c", &["firmware/CMakeLists.txt", "firmware/CMakeCache.txt"]));
    assert!(is_work("backend/data/load.py", &["backend/pyproject.toml", "backend/pyvenv.cfg"]));
}

#[test]
fn what_a_tool_made_is_not_work() {
    for (path, beside) in [
        ("build/lib/calc.py", "setup.py"),
        ("public/build/assets/app.js", "composer.json"),
        ("shop/static/dist/main.js", "manage.py"),
        ("internal/web/dist/index.js", "internal/web/embed.go"),
        ("reports/coverage/lcov-report/prettify.js", "package.json"),
        ("src/Web/wwwroot/dist/site.js", "src/Web/Web.csproj"),
        ("src/Web/obj/Debug/AssemblyInfo.cs", "src/Web/Web.csproj"),
        ("packages/ui/dist/index.d.ts", "packages/ui/package.json"),
        ("firmware/debug/version.c", "firmware/debug/CMakeCache.txt"),
        ("env/bin/activate_this.py", "env/pyvenv.cfg"),
        ("env/lib/python3.12/os.py", "env/conda-meta/history"),
        ("web/.pnp.cjs", "web/package.json"),
    ] {
        assert!(!is_work(path, &[beside]), "{path} beside {beside}");
    }
}
