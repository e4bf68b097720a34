//! Joins the work of many cameras into batches, for workers that do a batch almost as fast as one item.

use anyhow::{Context, Result, anyhow};
use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The longest that work waits for more to join it.
const MAX_WAIT: Duration = Duration::from_millis(2);

/// Only items of one `[height, width]` share a batch.
type Size = [usize; 2];

struct Request<T> {
    items: Vec<T>,
    size: Size,
    made: Instant,
    reply: Sender<Result<Vec<f32>, String>>,
}

/// Each caller waits for its reply, which bounds the queue.
struct Queue<T> {
    incoming: Receiver<Request<T>>,
    /// Taken from `incoming`, but of another size than the batch then being made.
    deferred: VecDeque<Request<T>>,
}

pub struct Batcher<T> {
    requests: Sender<Request<T>>,
    max_pixels: usize,
}

fn capacity(max_pixels: usize, [height, width]: Size) -> usize {
    (max_pixels / (height * width)).max(1)
}

impl<T> Queue<T> {
    /// The oldest request, and those that can join it in time. `None` once the batcher is dropped.
    fn next_batch(&mut self, max_pixels: usize) -> Option<Vec<Request<T>>> {
        let first = self.deferred.pop_front().or_else(|| self.incoming.recv().ok())?;
        let size = first.size;
        let deadline = first.made + MAX_WAIT;
        let mut room = capacity(max_pixels, first.size) - first.items.len();
        let mut batch = vec![first];
        let mut waiting = std::mem::take(&mut self.deferred);
        while room > 0
            && let Some(next) = waiting.pop_front().or_else(|| self.incoming.recv_deadline(deadline).ok())
        {
            if next.size == size && next.items.len() <= room {
                room -= next.items.len();
                batch.push(next);
            } else {
                self.deferred.push_back(next);
            }
        }
        self.deferred.extend(waiting);
        Some(batch)
    }
}

/// Replies to each request with its own items' values.
fn run_batch<T>(work: impl FnOnce(&[T], Size) -> Result<Vec<f32>>, mut batch: Vec<Request<T>>) {
    let counts: Vec<_> = batch.iter().map(|request| request.items.len()).collect();
    let items: Vec<_> = batch.iter_mut().flat_map(|request| request.items.drain(..)).collect();
    let outcome = work(&items, batch[0].size);
    let mut done = 0;
    for (request, count) in batch.into_iter().zip(counts) {
        let reply = match &outcome {
            Ok(values) => {
                let per_item = values.len() / items.len();
                Ok(values[done * per_item..][..count * per_item].to_vec())
            }
            Err(error) => Err(format!("{error:#}")),
        };
        // The caller may have given up on an earlier part's error.
        let _ = request.reply.send(reply);
        done += count;
    }
}

impl<T: Send + 'static> Batcher<T> {
    /// Each worker gets a thread, and gives the same number of values for each item of a batch.
    pub fn start<W>(workers: Vec<W>, max_pixels: usize) -> Result<Self>
    where
        W: FnMut(&[T], Size) -> Result<Vec<f32>> + Send + 'static,
    {
        let (requests, incoming) = unbounded();
        let queue = Arc::new(Mutex::new(Queue { incoming, deferred: VecDeque::new() }));
        for mut work in workers {
            let queue = queue.clone();
            let next = move || queue.lock().next_batch(max_pixels);
            std::thread::Builder::new().name("batch".to_owned()).spawn(move || {
                while let Some(batch) = next() {
                    run_batch(&mut work, batch);
                }
            })?;
        }
        Ok(Self { requests, max_pixels })
    }

    /// Waits for the items' values, in order.
    pub fn run(&self, items: impl IntoIterator<Item = T>, size: Size) -> Result<Vec<f32>> {
        let mut items = items.into_iter().peekable();
        let mut replies = Vec::new();
        while items.peek().is_some() {
            let (reply, replied) = bounded(1);
            let items = items.by_ref().take(capacity(self.max_pixels, size)).collect();
            let _ = self.requests.send(Request { items, size, made: Instant::now(), reply });
            replies.push(replied);
        }
        let values = replies
            .into_iter()
            .map(|replied| replied.recv().context("the GPU's thread has died")?.map_err(|why| anyhow!(why)));
        Ok(values.collect::<Result<Vec<_>>>()?.concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use reidd_testing::seeded;

    proptest! {
        #![proptest_config(seeded(20))]

        #[test]
        fn every_caller_gets_its_own_values_from_batches_of_one_size(calls in prop::collection::vec((1..4usize, 0..30usize), 1..12)) {
            let worker = |items: &[(usize, f32)], [side, _]: Size| {
                anyhow::ensure!(items.iter().all(|item| item.0 == side) && items.len() <= 20 / side, "a wrong batch");
                Ok(items.iter().flat_map(|item| [item.1, -item.1]).collect())
            };
            let batcher = &Batcher::start(vec![worker; 2], 20).unwrap();
            std::thread::scope(|scope| {
                for (caller, (side, count)) in calls.into_iter().enumerate() {
                    let values = (0..count).map(move |index| (100 * caller + index) as f32);
                    scope.spawn(move || {
                        let got = batcher.run(values.clone().map(|value| (side, value)), [side, 1]).unwrap();
                        assert_eq!(got, values.flat_map(|value| [value, -value]).collect::<Vec<_>>());
                    });
                }
            });
        }
    }

    #[test]
    fn requests_that_are_waiting_share_a_batch_and_another_size_keeps_its_place() {
        let (requests, incoming) = unbounded();
        for side in [1, 2, 1, 3, 1] {
            requests
                .send(Request { items: vec![()], size: [side, 1], made: Instant::now(), reply: bounded(1).0 })
                .unwrap();
        }
        drop(requests);
        let mut queue = Queue { incoming, deferred: VecDeque::new() };
        let batches = std::iter::from_fn(|| queue.next_batch(100)).map(|batch| (batch[0].size[0], batch.len()));
        assert_eq!(batches.collect::<Vec<_>>(), [(1, 3), (2, 1), (3, 1)]);
    }
}
