//! Adds what happens at zones and lines to the cameras' reports, wherever those then go.

use reidd_core::domain::CameraId;
use reidd_core::report::{CameraMessage, Report};
use reidd_core::zones::{Layout, Monitor};
use std::collections::HashMap;

#[derive(Default)]
struct Camera {
    monitor: Monitor,
    /// It takes effect with the camera's next report, whose time it shares.
    new_layout: Option<Layout>,
}

#[derive(Default)]
pub struct Zones(HashMap<CameraId, Camera>);

impl Zones {
    pub fn set_layout(&mut self, camera: CameraId, layout: Layout) {
        self.0.entry(camera).or_default().new_layout = Some(layout);
    }

    /// The report, after any others that it gives rise to.
    pub fn expand(&mut self, report: Report) -> impl Iterator<Item = Report> + use<> {
        let Report { camera, time, message } = report;
        let Camera { monitor, new_layout } = self.0.entry(camera).or_default();
        let layout = new_layout.take();
        let mut passages = layout.clone().map(|layout| monitor.set_layout(layout)).unwrap_or_default();
        match &message {
            CameraMessage::Tracks { size, step, .. } => passages.extend(monitor.observe(time, *size, step)),
            CameraMessage::Down(_) => passages.extend(monitor.leave_zones()),
            _ => {}
        }
        let passages = (!passages.is_empty()).then_some(CameraMessage::Passages(passages));
        let messages = [layout.map(CameraMessage::Layout), passages, Some(message)];
        messages.into_iter().flatten().map(move |message| Report { camera, time, message })
    }
}
