//! Shares the cores among the cameras.

use crossbeam_channel::{Sender, bounded};
use parking_lot::Mutex;
use std::collections::VecDeque;

/// A core is handed straight to whoever has waited longest, so a camera that always has a frame ready starves no other.
pub struct Cores(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    free: usize,
    /// Each waits for its channel to close.
    waiting: VecDeque<Sender<()>>,
}

/// The use of one core, until it is dropped.
pub struct Turn<'a>(&'a Cores);

impl Cores {
    pub fn new(count: usize) -> Self {
        let cores = Self(Mutex::default());
        cores.0.lock().free = count;
        cores
    }

    pub fn wait_for_turn(&self) -> Turn<'_> {
        let mut queue = self.0.lock();
        if queue.free > 0 {
            queue.free -= 1;
        } else {
            let (waker, woken) = bounded(1);
            queue.waiting.push_back(waker);
            drop(queue);
            let _ = woken.recv();
        }
        Turn(self)
    }
}

impl Drop for Turn<'_> {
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
        let (cores, order) = (&Cores::new(1), &Mutex::<Vec<usize>>::default());
        std::thread::scope(|scope| {
            let first = cores.wait_for_turn();
            for camera in 1..=3 {
                scope.spawn(move || {
                    let _turn = cores.wait_for_turn();
                    order.lock().push(camera);
                });
                while cores.0.lock().waiting.len() < camera {
                    std::thread::yield_now();
                }
            }
            drop(first);
            let _again = cores.wait_for_turn();
            order.lock().push(0);
        });
        assert_eq!(*order.lock(), [1, 2, 3, 0]);
    }
}
