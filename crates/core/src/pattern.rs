//! Regular expressions for `static`s.
//!
//! A `regex::Regex` keeps its scratch space for up to nine of the threads that have used it. Each job has new threads,
//! so a worker would slowly come to hold nine copies for every pattern. Here a thread's scratch space ends with it.

use std::any::Any;
use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::{iter, mem, ptr};

pub use regex::Captures;
use regex::{Match, Replacer};

thread_local! {
    /// By the address of the original.
    static COPIES: RefCell<BTreeMap<usize, Rc<dyn Any>>> = const { RefCell::new(BTreeMap::new()) };
}

/// A compiled pattern, of which each thread uses a copy. Copies share the compiled program.
pub struct PerThread<T>(T);

impl<T: Clone + 'static> PerThread<T> {
    pub fn of(pattern: T) -> Self {
        Self(pattern)
    }

    pub fn get(&'static self) -> Rc<T> {
        let copy = COPIES.with_borrow_mut(|copies| {
            copies.entry(ptr::from_ref(self).addr()).or_insert_with(|| Rc::new(self.0.clone())).clone()
        });
        copy.downcast().expect("an address has one pattern")
    }
}

/// It has the usual methods of `regex::Regex`, and [`PerThread::get`] gives the others.
pub type Regex = PerThread<regex::Regex>;

impl Regex {
    pub fn new(pattern: &str) -> Result<Self, regex::Error> {
        regex::Regex::new(pattern).map(Self)
    }

    pub fn is_match(&'static self, text: &str) -> bool {
        self.get().is_match(text)
    }

    pub fn find<'t>(&'static self, text: &'t str) -> Option<Match<'t>> {
        self.get().find(text)
    }

    pub fn find_iter<'t>(&'static self, text: &'t str) -> impl Iterator<Item = Match<'t>> {
        let regex = self.get();
        successive(text, move |from| regex.find_at(text, from).map(|found| (found, found)))
    }

    pub fn captures<'t>(&'static self, text: &'t str) -> Option<Captures<'t>> {
        self.get().captures(text)
    }

    pub fn captures_iter<'t>(&'static self, text: &'t str) -> impl Iterator<Item = Captures<'t>> {
        let regex = self.get();
        successive(text, move |from| regex.captures_at(text, from).map(|found| (found.get_match(), found)))
    }

    pub fn split<'t>(&'static self, text: &'t str) -> impl Iterator<Item = &'t str> {
        let separators = self.find_iter(text).map(|found| found.range()).chain(iter::once(text.len()..text.len()));
        separators.scan(0, |start, separator| Some(&text[mem::replace(start, separator.end)..separator.start]))
    }

    pub fn replace<'t>(&'static self, text: &'t str, with: impl Replacer) -> Cow<'t, str> {
        self.get().replace(text, with)
    }

    pub fn replace_all<'t>(&'static self, text: &'t str, with: impl Replacer) -> Cow<'t, str> {
        self.get().replace_all(text, with)
    }
}

/// Matches that do not overlap. The crate's own iterators would borrow this thread's copy, and could not be returned.
fn successive<'t, T>(text: &'t str, search: impl Fn(usize) -> Option<(Match<'t>, T)>) -> impl Iterator<Item = T> {
    let mut last_end = None;
    iter::from_fn(move || {
        let mut next = search(last_end.unwrap_or(0))?;
        if let Some(end) = last_end.filter(|end| *end == next.0.end()) {
            next = search(end + text[end..].chars().next()?.len_utf8())?;
        }
        last_end = Some(next.0.end());
        Some(next.1)
    })
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, LazyLock};
    use std::thread;

    use super::*;

    #[test]
    fn a_thread_has_one_copy_which_ends_with_it() {
        static COUNTED: LazyLock<PerThread<Arc<()>>> = LazyLock::new(|| PerThread::of(Arc::default()));
        let copies = || Arc::strong_count(&COUNTED.0) - 1;
        let use_twice = move || {
            drop([COUNTED.get(), COUNTED.get()]);
            copies()
        };
        assert_eq!(thread::spawn(use_twice).join().unwrap(), 1);
        assert_eq!(copies(), 0);
    }

    #[test]
    fn matches_are_those_of_the_crate_even_if_they_are_empty() {
        static PATTERNS: LazyLock<[Regex; 6]> =
            LazyLock::new(|| ["a+", "a*", "", r"\b", "(?m)^|é", "a|$"].map(|pattern| Regex::new(pattern).unwrap()));
        for (pattern, text) in
            PATTERNS.iter().flat_map(|it| ["", "a", "aab", "éa é\naa", "ba\n"].map(|text| (it, text)))
        {
            let expected = Vec::from_iter(pattern.0.find_iter(text));
            assert_eq!(Vec::from_iter(pattern.find_iter(text)), expected, "{} in {text:?}", pattern.0);
            assert_eq!(Vec::from_iter(pattern.captures_iter(text).map(|it| it.get_match())), expected);
            assert_eq!(Vec::from_iter(pattern.split(text)), Vec::from_iter(pattern.0.split(text)));
        }
    }
}
