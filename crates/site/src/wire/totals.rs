//! Totals, which say nothing of any one person.

use super::Time;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};
use std::borrow::Cow;
use std::str::FromStr;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    #[default]
    Hour,
    Day,
}

/// What a row counts. It is stored by its place in this list.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum TotalKind {
    Site,
    Camera,
    Zone,
    Line,
    CameraFlow,
    ZoneFlow,
}

impl TotalKind {
    pub fn name(self) -> &'static str {
        ["site", "camera", "zone", "line", "camera_flow", "zone_flow"][self as usize]
    }
}

/// One end of a range of totals.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    Time(Time),
    /// A whole day in the site's time zone.
    Date(jiff::civil::Date),
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time = text.parse().map(|time| Self::Time(Time(time)));
        let date = || jiff::civil::Date::strptime("%Y-%m-%d", text).map(Self::Date);
        time.or_else(|_| date()).map_err(|_| "write a date, as in 2027-01-04, or a time, as in 2027-01-04T08:00:00Z")
    }
}

impl<'de> Deserialize<'de> for Moment {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for Moment {
    fn schema_name() -> Cow<'static, str> {
        "Moment".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "anyOf": [{"format": "date"}, {"format": "date-time"}]})
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TotalsQuery {
    /// From the period that holds this time, or from this date in the site's time zone.
    pub from: Option<Moment>,
    /// Up to this time, or to the end of this date.
    pub to: Option<Moment>,
    #[serde(default)]
    #[schemars(!default)]
    pub by: Period,
    /// Only rows of this kind.
    pub kind: Option<TotalKind>,
    /// Only rows about this camera, or its zones and lines.
    pub camera: Option<String>,
}

/// What does not apply to a row's kind is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Counted {
    /// Different people.
    pub visitors: u64,
    /// Visits to the site, a camera's view or a zone that began in the period; or moves along a flow.
    pub visits: u64,
    /// Visits to the site by somebody who had visited it before.
    pub returns: u64,
    /// Crossings of a line.
    #[serde(rename = "in")]
    pub ins: u64,
    #[serde(rename = "out")]
    pub outs: u64,
    /// The length of those visits or moves, all together.
    pub seconds: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Total {
    pub start: Time,
    /// The same by the site's clocks: `2027-01-04 08:00`, or `2027-01-04` for a day.
    pub local: Arc<str>,
    pub kind: TotalKind,
    pub camera: Option<Arc<str>>,
    /// Of a zone or a line.
    pub name: Option<Arc<str>>,
    /// Where a flow leads.
    pub to_camera: Option<Arc<str>>,
    pub to_name: Option<Arc<str>>,
    #[serde(flatten)]
    pub counted: Counted,
}

/// The totals since midnight of the site, and of each camera, zone and line that it has now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Today {
    /// In the site's time zone. While files play, it is their date.
    pub date: String,
    /// Null if it is the host's and has no name.
    pub time_zone: Option<String>,
    #[serde(flatten)]
    pub counted: Counted,
    pub cameras: Vec<CameraToday>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct CameraToday {
    pub name: String,
    pub label: Option<String>,
    #[serde(flatten)]
    pub counted: Counted,
    pub zones: Vec<ZoneToday>,
    pub lines: Vec<LineToday>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct ZoneToday {
    pub name: String,
    /// The people in it now.
    pub occupancy: u64,
    #[serde(flatten)]
    pub counted: Counted,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct LineToday {
    pub name: String,
    #[serde(flatten)]
    pub counted: Counted,
}
