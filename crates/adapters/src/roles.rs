//! What every hosted tracker makes of the roles that it is asked for.

use shiftwork_core::role::{Role, RoleNames, same_name};

/// Whether an item in `role` belongs in a listing of `asked`.
pub fn is_listed(role: &Role, asked: &[Role]) -> bool {
    asked.iter().any(|asked| match (role, asked) {
        (Role::Mixed, _) => asked.is_working() && *asked != Role::Blocked,
        (Role::Done(name), Role::Done(other)) => same_name(name, other),
        _ => role == asked,
    })
}

/// The labels or states that must exist. Review is optional: without it an item stays claimed.
pub fn required_names<'a>(names: &'a RoleNames, roles: &'a [Role]) -> impl Iterator<Item = &'a str> {
    roles.iter().filter(|role| **role != Role::Review).filter_map(|role| names.name(role))
}

/// Finished or dropped.
pub fn is_over(role: &Role) -> bool {
    matches!(role, Role::Closed | Role::Dropped)
}
