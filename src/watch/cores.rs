//! Shares the cores among the cameras.

use crossbeam_channel::{Receiver, Sender, bounded};

/// Holds a token for each busy core. Waiting to add one is first come, first served, so no camera starves.
pub struct Cores(Sender<()>, Receiver<()>);

/// The use of one core, until it is dropped.
pub struct Turn<'a>(&'a Cores);

impl Cores {
    pub fn new(count: usize) -> Self {
        let (take, give_back) = bounded(count);
        Self(take, give_back)
    }

    pub fn wait_for_turn(&self) -> Turn<'_> {
        self.0.send(()).expect("it holds both ends");
        Turn(self)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let _ = self.0.1.recv();
    }
}
