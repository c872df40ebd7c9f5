//! Gitea as tracker and forge.
