//! The watchlist, from the command line to the console.

use crate::browser::Browser;
use crate::client::Client;
use crate::fixtures::{Folder, assert_well_formed};
use crate::peers::AWKWARD;
use crate::state::ABSENT;
use serde_json::Value;

#[test]
fn somebody_is_enrolled_from_a_photo_raises_alerts_and_is_confirmed_in_the_console() {
    let folder = Folder::new();
    folder.write("cams.toml", folder.two_views(100).concat());
    folder.run("--cameras cams.toml --state state").lines();
    let (person, _, thumbnail) = folder.portrait();
    folder.write("photo.jpg", thumbnail);
    folder.run("watch add Courier --photo cams.toml --state new").assert_fails(2, "photo 1 cannot be used");
    folder.run("watch add Courier --photo photo.jpg --reason parcel --until 2h --state new").lines();
    folder.run("watch add Courier --photo photo.jpg --state new").assert_fails(1, "already");

    let events = folder.run("--cameras cams.toml --state new").lines();
    assert_well_formed(&events);
    let matched = Vec::from_iter(events.iter().filter(|event| event["type"] == "watch.matched"));
    let is_right = |event: &&Value| event["watch"] == "Courier" && event["person"] == person;
    assert!(!matched.is_empty() && matched.iter().all(is_right), "{matched:?}");

    folder.write("cams.toml", ABSENT);
    let _running = folder.start("--cameras cams.toml --state new --listen 127.0.0.1:0");
    let admin = Client::admin(&folder, "new");
    let browser = Browser::start();
    browser.open(&format!("{}#token={}", admin.url, folder.read("new/token").trim()));
    browser.click("//a[@role='status'][contains(., 'alert')]");
    browser.click("//li[count(.//canvas) = 2][contains(., 'parcel')]//button[.='Confirm']");
    browser.sees("//li[contains(., 'Confirmed')]");
    assert_eq!(admin.get("alerts")[0]["confirmed"], true);

    browser.click("//button[.='Add from photos']");
    browser.type_into("//dialog//input[@type='file']", folder.path("photo.jpg").to_str().unwrap());
    browser.type_into("//dialog//input", &format!("{AWKWARD}\n"));
    browser.click(&format!("//*[@class='panel entry'][.//strong='{AWKWARD}'][.//canvas]//button[.='Remove']"));
    browser.click("//dialog//button[.='Remove']");
    browser.sees("//*[@class='cards'][count(*) = 1]");

    browser.click("//li//a");
    browser.click("//button[.='Watch']");
    browser.click("//dialog//input[@type='checkbox']");
    browser.type_into("//dialog//input", "Cashier\n");
    browser.sees("//*[@role='status'][contains(., 'Cashier is on the watchlist')]");
    let staff = folder.run("watch list --state new").lines().into_iter().map(|entry| entry["staff"].clone());
    assert_eq!(Vec::from_iter(staff), [false, true]);
    folder.run("watch remove Cashier --state new").lines();
    browser.click("//button[.='Forget']");
    browser.click("//dialog[contains(., 'removes 1 entry from the watchlist')]//button[.='Forget for good']");
    browser.sees("//h1[.='People']");
    assert!(folder.run("watch list --state new").lines().is_empty() && !folder.holds("new", b"Courier"));
    assert_eq!(browser.errors(), [(); 0].map(|()| Value::Null));
}
