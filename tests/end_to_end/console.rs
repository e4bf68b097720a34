//! The console, in a real browser, on live cameras.

use crate::browser::Browser;
use crate::client::Client;
use crate::fixtures::Folder;
use crate::peers::{AWKWARD, eventually};
use crate::support::footage::{self, EAST, WEST};
use crate::support::server::Server;

#[test]
fn an_operator_signs_in_watches_searches_corrects_and_erases() {
    let folder = Folder::new();
    let browser = Browser::start();
    let server = Server::start(0, &[("west", footage::camera(WEST)), ("east", footage::camera(EAST))], None);
    folder.write(
        "cams.toml",
        server.camera("west").replace("\"west\"", &format!("'{AWKWARD}'")) + &server.camera("east"),
    );
    let mut running = folder.start("--cameras cams.toml --state state --listen 127.0.0.1:0");
    let admin = Client::admin(&folder, "state");
    let shows_as_text = |within: &str| {
        browser.sees(&format!("{within}[contains(., '{AWKWARD}')]"));
        assert_eq!(browser.evaluate("document.scripts.length"), 1);
    };

    browser.open(&admin.url);
    browser.type_into("//input", "wrong\n");
    browser.sees("//*[@role='alert'][contains(., 'unknown')]");
    browser.type_into("//input", &folder.read("state/token"));
    shows_as_text("//figcaption");
    browser.sees("//*[@class='stage']/canvas[@width > 300]");
    eventually("a click lands on a moving box", || {
        browser.click("//*[@class='box']/a[@class='area']");
        browser.evaluate("location.hash.startsWith('#/search')") == true
    });
    browser.sees("//a[@class='card'][contains(., '% alike')]");
    browser.click("//nav/a[.='Live']");
    shows_as_text("//li[@class='link'][count(.//canvas) = 2][contains(., '%')]");

    // From here on the cameras are off, so that the pages hold still.
    // Some links may be corrected as the tracks end, and leave the feed.
    let several_links = || browser.evaluate("document.querySelectorAll('.link').length >= 4") == true;
    running.until(|_| several_links() && admin.get("map")["routes"][0].is_object());
    drop(server);
    eventually("both are down", || admin.get("cameras").as_array().unwrap().iter().all(|camera| camera["up"] == false));
    for (page, within) in
        [("Health", "//td"), ("Site map", "//*[@class='panel map']"), ("People", "//a[@class='card']")]
    {
        browser.click(&format!("//nav/a[.='{page}']"));
        shows_as_text(within);
    }

    browser.click("//nav/a[.='Live']");
    let mut news = admin.events("types=person.corrected,person.merged,person.erased");
    browser.click("//li[@class='link']//button[.='Not the same person']");
    let corrected = news.next().unwrap();
    assert_eq!([&corrected["type"], &corrected["reason"]], ["person.corrected", "operator"]);
    let person = &corrected["person"];
    let track = &corrected["track"];

    folder.write("photo.jpg", admin.send(&format!("GET api/v1/tracks/{track}/thumbnail"), "").body);
    browser.click("//nav/a[.='Search']");
    browser.type_into("//input[@type='file']", folder.path("photo.jpg").to_str().unwrap());
    browser.click(&format!("//a[@class='card'][@href='#/people/{person}']"));
    browser.sees(&format!("//*[@class='journey'][.//h1='Person {person}']//canvas"));

    browser.click("//button[.='Same person as…']");
    browser.type_into("//dialog//input[@type='number']", &format!("{}\n", corrected["was"]));
    browser.click("//dialog[count(.//*[@class='card']) = 2]//button[.='Merge']");
    assert_eq!(news.next().unwrap()["was"], *person);
    browser.sees(&format!("//h1[.='Person {}']", corrected["was"]));
    browser.click("//button[.='Name']");
    browser.type_into("//dialog//input", &format!("{AWKWARD}\n"));
    shows_as_text("//h1");

    browser.click("//button[.='Hold']");
    browser.click("//button[.='Undo hold']");
    browser.sees("//button[.='Undo naming']");

    // Somebody else holds them while the question is open.
    browser.click("//button[.='Forget']");
    browser.sees("//dialog");
    assert_eq!(admin.send(&format!("PUT api/v1/people/{person}/hold"), r#"{"held": true}"#).status, 200);
    browser.click("//button[.='Forget for good']");
    browser.sees("//*[@role='status'][contains(., 'has changed')]");
    browser.sees("//button[.='Release']");
    browser.click("//button[.='Forget']");
    shows_as_text("//dialog");
    browser.click("//button[.='Forget for good']");
    browser.sees("//h1[.='People']");
    assert_eq!(news.next().unwrap()["type"], "person.erased");
    assert_eq!(admin.send(&format!("GET api/v1/people/{person}"), "").status, 404);

    browser.click("//button[.='Sign out']");
    browser.sees("//h1[.='Sign in']");
    browser.open(&format!("{}#token={}", admin.url, folder.read("state/token").trim()));
    browser.sees("//h1[.='Live']");
    assert_eq!(browser.evaluate("location.href"), admin.url);
    browser.evaluate("document.querySelector('h1').textContent = 'From before an erasure'");
    assert_eq!(admin.send("DELETE api/v1/tracks?from=2001-01-01T00:00:00Z&to=2001-01-02T00:00:00Z", "").status, 200);
    browser.sees("//h1[.='Live']");
    assert_eq!(browser.errors(), [(); 0].map(|()| serde_json::Value::Null));
}
