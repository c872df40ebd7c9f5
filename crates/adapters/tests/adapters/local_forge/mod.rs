mod contract;

use shiftwork_adapters::local_forge::LocalForge;

use crate::files::project::Project;

struct Site {
    project: Project,
    forge: LocalForge,
}

impl Site {
    fn new() -> Self {
        let project = Project::new();
        Self { forge: LocalForge::new(project.repo.clone(), project.store.clone()), project }
    }
}
