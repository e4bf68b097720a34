//! Shares the cores among the cameras.

use crossbeam_channel::{Sender, bounded};
use parking_lot::Mutex;
use std::collections::VecDeque;

/// A permit is handed straight to whoever has waited longest, so a camera that always has a frame ready starves no
/// other.
pub struct FairSemaphore(Mutex<Queue>);

struct Queue {
    free: usize,
    /// Each waits for its channel to close.
    waiting: VecDeque<Sender<()>>,
}

/// Released when it is dropped.
pub struct Permit<'a>(&'a FairSemaphore);

impl FairSemaphore {
    pub fn new(count: usize) -> Self {
        Self(Mutex::new(Queue { free: count, waiting: VecDeque::new() }))
    }

    pub fn acquire(&self) -> Permit<'_> {
        let mut queue = self.0.lock();
        if queue.free > 0 {
            queue.free -= 1;
        } else {
            let (waker, woken) = bounded(1);
            queue.waiting.push_back(waker);
            drop(queue);
            let _ = woken.recv();
        }
        Permit(self)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut queue = self.0.0.lock();
        if queue.waiting.pop_front().is_none() {
            queue.free += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_camera_that_asks_again_at_once_goes_to_the_back() {
        let semaphore = &FairSemaphore::new(1);
        let order = &Mutex::<Vec<usize>>::default();
        std::thread::scope(|scope| {
            let first = semaphore.acquire();
            for camera in 1..=3 {
                scope.spawn(move || {
                    let _permit = semaphore.acquire();
                    order.lock().push(camera);
                });
                while semaphore.0.lock().waiting.len() < camera {
                    std::thread::yield_now();
                }
            }
            drop(first);
            let _again = semaphore.acquire();
            order.lock().push(0);
        });
        assert_eq!(*order.lock(), [1, 2, 3, 0]);
    }
}
