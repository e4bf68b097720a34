//! Crops labelled with what people wear and carry, in `attributes.csv` or PETA's `Label.txt`.

use anyhow::{Context, Result, bail, ensure};
use reidd_core::domain::ATTRIBUTES;
use reidd_vision::find_photos;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// `None` where the labels do not say.
pub type Truth = [Option<bool>; ATTRIBUTES.len()];

/// One line of a label file: a person or a single crop.
pub struct LabelLine {
    pub truth: Truth,
    /// Indices into the set's photos.
    pub photos: Vec<usize>,
}

pub struct LabelledSet {
    pub photos: Vec<PathBuf>,
    pub lines: Vec<LabelLine>,
}

type Lines = Vec<(String, Truth)>;
type Parser = fn(&str) -> Result<Lines>;
const FORMATS: [(&str, Parser); 2] = [("attributes.csv", parse_csv), ("Label.txt", |text| Ok(parse_peta(text)))];

/// The label file is beside the photos. Its key is a whole file name, or else a name up to its first `_`.
pub fn read(folder: &Path) -> Result<LabelledSet> {
    let photos = find_photos(folder)?;
    let mut lines = Vec::new();
    let mut keys = HashMap::<&Path, HashMap<String, usize>>::new();
    for (index, photo) in photos.iter().enumerate() {
        let beside = photo.parent().unwrap_or(folder);
        let name = photo.file_name().unwrap_or_default().to_string_lossy();
        if !keys.contains_key(beside) {
            let (names, truths): (Vec<_>, Vec<_>) = read_lines(beside)?.into_iter().unzip();
            keys.insert(beside, names.into_iter().zip(lines.len()..).collect());
            lines.extend(truths.into_iter().map(|truth| LabelLine { truth, photos: Vec::new() }));
        }
        if let Some(&line) = keys[beside].get(&*name).or_else(|| keys[beside].get(name.split_once('_')?.0)) {
            lines[line].photos.push(index);
        }
    }
    lines.retain(|line| !line.photos.is_empty());
    ensure!(!lines.is_empty(), "no crop in {} is named in an attributes.csv or Label.txt beside it", folder.display());
    Ok(LabelledSet { photos, lines })
}

fn read_lines(folder: &Path) -> Result<Lines> {
    let Some((file, parse)) =
        FORMATS.map(|(name, parse)| (folder.join(name), parse)).into_iter().find(|f| f.0.exists())
    else {
        return Ok(Vec::new());
    };
    let text = std::fs::read_to_string(&file).map_err(anyhow::Error::from);
    text.and_then(|text| parse(text.trim_start_matches('\u{feff}')))
        .with_context(|| format!("cannot read {}", file.display()))
}

fn parse_csv(text: &str) -> Result<Lines> {
    let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim_matches([',', ';', '\t', ' ']).is_empty());
    let header = lines.next().context("it is empty")?.1;
    // Spreadsheets save semicolons where the decimal mark is a comma.
    let separator = header.chars().find(|mark| [',', ';', '\t'].contains(mark)).unwrap_or(',');
    let fields = |line: &str| -> Vec<String> {
        let mut quoted = false;
        let ends_field = |mark: char| {
            quoted ^= mark == '"';
            mark == separator && !quoted
        };
        line.split(ends_field).map(|field| field.trim().trim_matches('"').to_owned()).collect()
    };
    let column = |name: &String| {
        let known = ATTRIBUTES.iter().position(|known| known.eq_ignore_ascii_case(name));
        known.with_context(|| format!("the column {name:?} is not one of {}", ATTRIBUTES.join(", ")))
    };
    let columns = fields(header)[1..].iter().map(column).collect::<Result<Vec<_>>>()?;
    let parse = |(number, line): (u32, &str)| {
        let mut values = fields(line);
        let mut truth = Truth::default();
        let key = values.remove(0);
        ensure!(
            values.len() == columns.len(),
            "line {number} does not have the header's {} columns",
            columns.len() + 1
        );
        for (value, &column) in values.iter().zip(&columns) {
            truth[column] = match &*value.to_lowercase() {
                "" => None,
                "1" | "true" => Some(true),
                "0" | "false" => Some(false),
                _ => bail!("line {number} has {value:?} for {}; write 1, 0 or nothing", ATTRIBUTES[column]),
            };
        }
        Ok((key, truth))
    };
    lines.map(parse).collect()
}

/// A line is a key and the words that are true of it.
fn parse_peta(text: &str) -> Lines {
    let parse = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let any = |names: &[&str]| names.iter().any(|name| words.iter().any(|word| word.eq_ignore_ascii_case(name)));
        let truth = ATTRIBUTES.map(|attribute| {
            Some(match attribute {
                "long_sleeves" => any(&["upperBodyLongSleeve"]),
                "skirt" => any(&["lowerBodyShortSkirt", "lowerBodyLongSkirt"]),
                "hat" => any(&["accessoryHat"]),
                "backpack" => any(&["carryingBackpack"]),
                "bag" => any(&["carryingMessengerBag", "carryingPlasticBags", "carryingSuitcase"]),
                colour => any(&[&colour.replace('_', "Body")]),
            })
        });
        Some((words.first()?.to_string(), truth))
    };
    text.lines().filter_map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(truth: Truth, value: bool) -> Vec<&'static str> {
        ATTRIBUTES.into_iter().zip(truth).filter(|(_, said)| *said == Some(value)).map(|(name, _)| name).collect()
    }

    #[test]
    fn petas_words_become_our_names_and_gender_and_age_are_dropped() {
        let lines = parse_peta("7 upperBodyBlue lowerBodyGrey personalMale personalLess45 carryingBackpack\r\n\r\n");
        assert_eq!((lines.len(), &*lines[0].0), (1, "7"));
        assert_eq!(said(lines[0].1, true), ["upper_blue", "lower_grey", "backpack"]);
    }

    #[test]
    fn a_spreadsheets_csv_reads_as_the_plain_one() {
        let plain = parse_csv("key,hat,bag,skirt\n\"a;b,c.jpg\",1,,0\n").unwrap();
        assert_eq!(
            (&*plain[0].0, said(plain[0].1, true), said(plain[0].1, false)),
            ("a;b,c.jpg", vec!["hat"], vec!["skirt"])
        );
        assert_eq!(parse_csv("\"key\";\"Hat\";bag;skirt\r\n\"a;b,c.jpg\"; TRUE;;0\r\n;;;\r\n").unwrap(), plain);
        for (text, saying) in [("key,gender\n", "\"gender\""), ("key,hat\na,2", "line 2"), ("key,hat\n\na", "line 3")] {
            assert!(parse_csv(text).unwrap_err().to_string().contains(saying), "{text}");
        }
    }
}
