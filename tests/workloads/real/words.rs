//! Gives a compiler generics to expand and code to optimise.
use std::collections::{BTreeMap, HashMap};
use std::io::Read;

fn rank<const WIDTH: usize>(text: &str) {
    let mut seen: HashMap<&str, Vec<[usize; WIDTH]>> = HashMap::new();
    for (place, word) in text.split_whitespace().enumerate() {
        seen.entry(word).or_default().push([place; WIDTH]);
    }
    let mut ranked = BTreeMap::new();
    for (word, mut places) in seen {
        places.sort();
        ranked.insert(places, word);
    }
    println!("{:?}", ranked);
}

fn main() {
    let mut text = String::new();
    std::io::stdin().read_to_string(&mut text).unwrap();
    for work in [rank::<1>, rank::<2>, rank::<3>, rank::<5>, rank::<8>, rank::<13>] {
        work(&text);
    }
}
