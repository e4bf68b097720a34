//! What the `.deb` must bring to a minimal host, and no linked library would.

#[test]
fn the_package_depends_on_the_certificates_and_plugins_that_are_loaded_at_run_time() {
    let script = include_str!("../../scripts/package");
    let depends = script.lines().find_map(|line| line.strip_prefix("Depends: ")).unwrap();
    for package in ["ca-certificates", "glib-networking", "gstreamer1.0-plugins-good", "gstreamer1.0-libav"] {
        assert!(depends.split(", ").any(|named| named == package), "{package}");
    }
}
