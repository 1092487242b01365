//! Gathering values to train a dictionary on.

use super::tables::Tables;
use crate::codec::Samples;
use crate::heap::Item;

/// The most pages that are read for one dictionary.
const MAX_PAGES: usize = 4096;
/// Values on one page are much alike, so no page gives more than this many.
const SAMPLES_PER_PAGE: usize = 16;

/// Values of items that are `wanted`, from all over the store, for a dictionary of this size.
pub fn sample(
    tables: &impl Tables,
    dictionary_bytes: usize,
    wanted: impl Fn(Item) -> bool,
) -> Samples {
    let pages = tables.each(|table| table.page_numbers()).into_iter().max().unwrap_or(0);
    let now = tables.now();
    let mut order: Vec<_> = (0..pages).collect();
    fastrand::Rng::with_seed(now.ms).shuffle(&mut order);
    let places =
        order.into_iter().flat_map(|page| (0..tables.count()).map(move |number| (number, page)));
    let mut samples = Samples::default();
    for (number, page) in places.take(MAX_PAGES) {
        let values: Vec<_> = tables.with(number, |table| {
            let live = table.heads_on(page).filter(|&head| !table.is_dead(head, now));
            let items =
                live.map(|head| table.item(head)).filter(|&it| !it.is_on_flash() && wanted(it));
            items.take(SAMPLES_PER_PAGE).map(Item::detach).collect()
        });
        for value in values {
            samples.push(&value.plain());
            if samples.are_enough_for(dictionary_bytes) {
                return samples;
            }
        }
    }
    samples
}
