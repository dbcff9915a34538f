use std::{
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

/// Reading is bound by memory bandwidth long before eight threads.
static THREADS: LazyLock<usize> = LazyLock::new(|| {
    thread::available_parallelism()
        .map_or(1, usize::from)
        .min(8)
});

/// Calls `each` on every item, on all cores, and returns the results in the order of `items`.
///
/// It suits a call such as [`Log::summary`](crate::Log::summary) on many logs.
pub fn map<T: Sync, U: Send>(items: &[T], each: impl Fn(&T) -> U + Sync) -> Vec<U> {
    // Each thread takes the next free item, so one large log does not hold up the others.
    let next = AtomicUsize::new(0);
    let work = || {
        let mut results = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else {
                return results;
            };
            results.push((index, each(item)));
        }
    };

    let extra_threads = if items.len() < 3 { 0 } else { *THREADS - 1 };
    let mut results = thread::scope(|scope| {
        let threads: Vec<_> = (0..extra_threads).map(|_| scope.spawn(work)).collect();
        let mut results = work();
        for thread in threads {
            match thread.join() {
                Ok(more) => results.extend(more),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
        results
    });

    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
