//! How a batch is shared between threads.

use rayon::prelude::*;
use std::mem::MaybeUninit;
use std::ops::Range;

fn share(items: usize) -> usize {
    items.div_ceil(rayon::current_num_threads()).max(1)
}

/// Makes `length` values in parallel, `size` at a time. `work` is given zeros and their place in the whole. They are
/// written just before, so that no thread waits for a whole batch to be cleared and they are still in its cache.
pub fn fill_chunks(length: usize, size: usize, work: impl Fn(Range<usize>, &mut [f32]) + Sync) -> Vec<f32> {
    let mut out = Vec::with_capacity(length);
    out.spare_capacity_mut()[..length].par_chunks_mut(size).enumerate().for_each(|(index, chunk)| {
        chunk.fill(MaybeUninit::new(0.0));
        // SAFETY: it has just been filled.
        work(index * size..index * size + chunk.len(), unsafe { chunk.assume_init_mut() });
    });
    // SAFETY: the chunks cover this length.
    unsafe { out.set_len(length) };
    out
}

/// Gives each thread its share of the items of `input` and of the result; `sizes` are of one item of each.
pub fn map_shares(input: &[f32], sizes: [usize; 2], work: impl Fn(&[f32], &mut [f32]) + Sync) -> Vec<f32> {
    let items = input.len() / sizes[0];
    let of_input = |at: usize| at / sizes[1] * sizes[0];
    fill_chunks(items * sizes[1], share(items) * sizes[1], |span, out| {
        work(&input[of_input(span.start)..of_input(span.end)], out);
    })
}

/// Adds up what each thread makes of its share of two batches, in a fixed order so that runs repeat exactly.
pub fn sum_shares(
    batches: [&[f32]; 2],
    sizes: [usize; 2],
    work: impl Fn(&[f32], &[f32]) -> Vec<f32> + Sync,
) -> Vec<f32> {
    let [first, second] = sizes.map(|size| size * share(batches[0].len() / sizes[0]));
    let parts: Vec<_> =
        batches[0].par_chunks(first).zip(batches[1].par_chunks(second)).map(|(a, b)| work(a, b)).collect();
    let total = parts.into_iter().reduce(|mut total, part| {
        for (total, part) in total.iter_mut().zip(part) {
            *total += part;
        }
        total
    });
    total.unwrap_or_default()
}
