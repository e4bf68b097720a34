//! A suggestion of the linker's, in the console.

use crate::browser::Browser;
use crate::client::Client;
use crate::fixtures::Folder;
use crate::state::ABSENT;
use serde_json::Value;

#[test]
fn suggestions_are_shown_on_a_persons_page_and_can_be_dismissed_or_accepted() {
    let folder = Folder::new();
    folder.write("cams.toml", &folder.two_views(100)[1]);
    folder.run("--cameras cams.toml --state state").lines();
    // The site's own tests show when the linker makes them. Here the first person is suggested for the next two.
    let rows = "INSERT INTO suggestion SELECT NULL, min(id), (SELECT min(id) FROM track WHERE person = 1), 1, 0.9, 0
        FROM track WHERE person > 1 GROUP BY person LIMIT 2";
    assert_eq!(rusqlite::Connection::open(folder.path("state/site.sqlite")).unwrap().execute(rows, []).unwrap(), 2);
    folder.write("cams.toml", ABSENT);
    let _running = folder.start("--cameras cams.toml --state state --listen 127.0.0.1:0");
    let admin = Client::admin(&folder, "state");
    let accepted = admin.get("suggestions")[1]["from"]["person"].clone();

    let browser = Browser::start();
    browser.open(&format!("{}#token={}", admin.url, folder.read("state/token").trim()));
    browser.click("//nav/a[.='People']");
    browser.click("//a[@href='#/people/1']");
    browser.click("//section[count(.//*[@class='card']) = 2][contains(., 'may be one person')]//button[.='Dismiss']");
    browser.click("//*[@class='journey'][count(section) = 1]//button[.='Accept']");
    browser.sees("//*[@class='journey'][not(section)]//button[.='Undo merge']");
    assert_eq!(admin.get(&format!("people/{accepted}"))["person"], 1);
    assert_eq!(browser.errors(), [(); 0].map(|()| Value::Null));
}
