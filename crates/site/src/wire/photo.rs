//! The people in a searcher's photo.

use reidd_core::domain::{Rect, UNIT};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PhotoPeople {
    /// The most prominent first.
    pub people: Vec<PhotoPerson>,
    /// What a search with no `box` looks for: the first of `people`, or all of a photo that is taken for a crop of one
    /// person. With `null`, such a search is refused.
    pub chosen: Option<Rect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PhotoPerson {
    /// In fractions of the upright photo.
    #[serde(rename = "box")]
    pub rect: Rect,
    pub score: f32,
}

/// `x,y,w,h`, in fractions of the upright photo.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct PhotoBox(pub Rect);

impl FromStr for PhotoBox {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let form = "write a box as x,y,w,h in fractions of the photo from its top left, as in 0.4,0.1,0.2,0.8";
        let numbers: Result<Vec<f32>, _> = text.split(',').map(|number| number.trim().parse()).collect();
        let Ok(&[x, y, w, h]) = numbers.as_deref() else { return Err(form) };
        let rect = Rect::new(x, y, w, h).intersection(UNIT);
        let is_sound = [x, y, w, h].iter().all(|number| (0.0..=1.0).contains(number)) && rect.area() > 0.0;
        is_sound.then_some(Self(rect)).ok_or(form)
    }
}

impl fmt::Display for PhotoBox {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Rect { x, y, w, h } = self.0;
        let numbers =
            [x, y, w, h].map(|number| out.precision().map_or(number.to_string(), |n| format!("{number:.n$}")));
        out.write_str(&numbers.join(","))
    }
}

impl TryFrom<String> for PhotoBox {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<PhotoBox> for String {
    fn from(photo_box: PhotoBox) -> Self {
        photo_box.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_is_four_fractions_with_some_area_in_the_photo() {
        assert_eq!("0.5, 0.25, 0.75, 0.5".parse(), Ok(PhotoBox(Rect::new(0.5, 0.25, 0.5, 0.5))));
        for wrong in ["", "0,0,1", "0,0,1,1,1", "40,10,20,80", "0,0,0,1", "1,0,1,1", "-0.1,0,1,1", "NaN,0,1,1"] {
            assert!(wrong.parse::<PhotoBox>().is_err(), "{wrong}");
        }
    }
}
