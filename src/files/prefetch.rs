//! Overlaps producing batches with consuming them.

use fitstore_core::error::Result;

/// Gives each of `items` to `consume`, while another thread produces the next. Stops at the
/// first error of either.
pub fn prefetch<T: Send>(
    items: impl Iterator<Item = Result<T>> + Send,
    mut consume: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    std::thread::scope(|scope| {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        scope.spawn(move || {
            for item in items {
                let is_error = item.is_err();
                if sender.send(item).is_err() || is_error {
                    break;
                }
            }
        });
        receiver.into_iter().try_for_each(|item| consume(item?))
    })
}
