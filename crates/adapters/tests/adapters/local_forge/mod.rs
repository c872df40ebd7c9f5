//! Tests of local_forge.
