//! What the readers of events may ask about how things are now.

use crate::wire::{CameraToday, Event, LineToday, Moment, Period, Time, Today, TotalKind, TotalsQuery, ZoneToday};
use crate::writer::layout_note;
use crate::{CameraInfo, Log, Site};
use anyhow::Result;
use reidd_core::domain::CameraId;
use reidd_core::zones::Layout;
use std::collections::BTreeMap;

pub trait Lookup: Send + Sync {
    fn today(&self) -> Result<Today>;

    /// The log holds no person's name, so that a name that is changed or erased leaves no copies.
    fn add_names(&self, events: &mut [Event]) -> Result<()>;
}

impl Site {
    /// The zones and lines that the camera last had.
    pub fn layout(&self, camera: CameraId) -> Layout {
        self.log().note(&layout_note(camera)).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }
}

impl Lookup for Site {
    fn add_names(&self, events: &mut [Event]) -> Result<()> {
        self.0.shared.readers.read(|reader| {
            for event in events {
                if let Some(person) = event.body.person() {
                    event.name = reader.name_of(person)?;
                }
            }
            Ok(())
        })
    }

    fn today(&self) -> Result<Today> {
        let cameras = self.cameras();
        self.0.shared.readers.read(|reader| {
            let checkpoint = reader.checkpoint()?;
            let calendar = reader.calendar()?;
            let (midnight, date) = calendar.describe(Period::Day, calendar.start_of(Period::Day, checkpoint.now))?;
            let [from, to] = [midnight, Time::new(checkpoint.now.plus(0.001), checkpoint.to_utc)].map(Moment::Time);
            let query = TotalsQuery { from: Some(from), to: Some(to), by: Period::Day, ..TotalsQuery::default() };
            let mut totals = BTreeMap::new();
            reader.total_rows(&query)?.each(|total| {
                totals.insert((total.kind, total.camera, total.name), total.counted);
                Ok(())
            })?;
            let counted = |kind, camera: Option<&str>, name: Option<&str>| {
                totals.get(&(kind, camera.map(Into::into), name.map(Into::into))).copied().unwrap_or_default()
            };
            let occupancy = reader.occupancy()?;

            let camera_today = |CameraInfo { id, name: camera, label, .. }| {
                let layout = self.layout(id);
                let zones = layout.zones.iter().map(|zone| ZoneToday {
                    name: zone.name.to_string(),
                    occupancy: occupancy.get(&(id, zone.name.to_string())).copied().unwrap_or(0),
                    counted: counted(TotalKind::Zone, Some(&camera), Some(&zone.name)),
                });
                let lines = layout.lines.iter().map(|line| LineToday {
                    name: line.name.to_string(),
                    counted: counted(TotalKind::Line, Some(&camera), Some(&line.name)),
                });
                CameraToday {
                    zones: zones.collect(),
                    lines: lines.collect(),
                    counted: counted(TotalKind::Camera, Some(&camera), None),
                    name: camera,
                    label,
                }
            };
            Ok(Today {
                date,
                time_zone: calendar.zone_name().map(str::to_owned),
                counted: counted(TotalKind::Site, None, None),
                cameras: cameras.into_iter().map(camera_today).collect(),
            })
        })
    }
}
