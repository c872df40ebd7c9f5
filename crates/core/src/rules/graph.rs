//! Finding cycles among items that wait for each other.

use std::collections::HashMap;
use std::sync::Arc;

use shiftwork_lease::ItemId;

/// Remembers what it has walked, so asking about every item of a queue costs one pass over it.
#[derive(Debug, Default)]
pub struct Cycles {
    known: HashMap<ItemId, Option<Arc<[ItemId]>>>,
}

impl Cycles {
    /// A cycle that `start` is on or waits for, with its first item repeated at the end.
    pub fn find(&mut self, start: &ItemId, mut waits_for: impl FnMut(&ItemId) -> Vec<ItemId>) -> Option<Vec<ItemId>> {
        let mut path: Vec<(ItemId, Vec<ItemId>)> = vec![];
        let mut depth_of = HashMap::new();
        let mut next = Some(start.clone());
        let found = loop {
            match next {
                Some(id) => match (self.known.get(&id), depth_of.get(&id)) {
                    (Some(Some(cycle)), _) => break Some(cycle.clone()),
                    (Some(None), _) => {}
                    (None, Some(&depth)) => {
                        break Some(path[depth..].iter().map(|(id, _)| id.clone()).chain([id]).collect());
                    }
                    (None, None) => {
                        depth_of.insert(id.clone(), path.len());
                        path.push((id.clone(), waits_for(&id)));
                    }
                },
                None => self.known.extend(path.pop().map(|(id, _)| (id, None))),
            }
            let Some((_, edges)) = path.last_mut() else { break None };
            next = edges.pop();
        };
        self.known.extend(path.into_iter().map(|(id, _)| (id, found.clone())));
        found.map(|cycle| cycle.to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(number: u32) -> ItemId {
        ItemId::new(&number.to_string()).unwrap()
    }

    #[test]
    fn a_cycle_is_reported_with_its_path_and_a_diamond_is_not_one() {
        let edges = [(1, 2), (2, 3), (3, 2), (4, 5), (4, 6), (5, 7), (6, 7), (8, 8)];
        let waits_for =
            |from: &ItemId| edges.iter().filter(|edge| id(edge.0) == *from).map(|edge| id(edge.1)).collect();
        let mut cycles = Cycles::default();
        assert_eq!(cycles.find(&id(1), waits_for), Some(vec![id(2), id(3), id(2)]));
        assert_eq!(cycles.find(&id(4), waits_for), None);
        assert_eq!(cycles.find(&id(8), waits_for), Some(vec![id(8), id(8)]));
    }

    #[test]
    fn a_long_chain_is_walked_once() {
        let mut cycles = Cycles::default();
        let mut reads = 0;
        for start in 0..20_000 {
            let found = cycles.find(&id(start), |from| {
                reads += 1;
                Some(from.as_str().parse::<u32>().unwrap() + 1)
                    .filter(|next| *next < 20_000)
                    .map(id)
                    .into_iter()
                    .collect()
            });
            assert_eq!(found, None);
        }
        assert_eq!(reads, 20_000);
    }
}
