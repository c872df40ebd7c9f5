//! GitHub as tracker and forge.
