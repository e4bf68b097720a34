//! Makes GStreamer use VA-API and NVDEC where the machine has them.

use gstreamer::prelude::*;
use gstreamer::{Context, ElementFactory, Pipeline, Rank, State};
use std::sync::OnceLock;

/// GStreamer registers each only if its hardware is there. Before 1.24 it ranks none of them above libav's decoders.
const DECODERS: [&str; 4] = ["nvh264dec", "nvh265dec", "vah264dec", "vah265dec"];

/// Lifts decoders above libav's. `chosen` lists the ranks that the user has set, which stay.
fn prefer(decoders: &[&str], chosen: &str) {
    let is_chosen = |name: &str| chosen.split(',').any(|rank| rank.split(':').next().map(str::trim) == Some(name));
    for factory in decoders.iter().filter(|name| !is_chosen(name)).filter_map(|name| ElementFactory::find(name)) {
        factory.set_rank(factory.rank().max(Rank::PRIMARY + 1));
    }
}

/// NVDEC's decoders make a CUDA context, of some hundreds of megabytes, unless their pipeline has one.
fn cuda_contexts() -> Vec<Context> {
    let factory = ElementFactory::find(DECODERS[0]).filter(|factory| factory.rank() > Rank::NONE);
    let Some(decoder) = factory.and_then(|factory| factory.create().build().ok()) else { return Vec::new() };
    // A decoder that cannot open has no context, and the cameras will pass it over.
    let _ = decoder.set_state(State::Ready);
    let contexts = decoder.contexts();
    let _ = decoder.set_state(State::Null);
    contexts
}

/// Call it before the pipeline starts.
pub fn prepare(pipeline: &Pipeline) {
    static SHARED: OnceLock<Vec<Context>> = OnceLock::new();
    let contexts = SHARED.get_or_init(|| {
        prefer(&DECODERS, &std::env::var("GST_PLUGIN_FEATURE_RANK").unwrap_or_default());
        cuda_contexts()
    });
    for context in contexts {
        pipeline.set_context(context);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decoder_is_lifted_above_libav_unless_the_user_has_ranked_it() {
        gstreamer::init().unwrap();
        let rank = |name| ElementFactory::find(name).unwrap().rank();
        // Two that no other test uses stand in for hardware.
        prefer(&["pnmdec", "vmncdec", "absent"], "other:MAX, vmncdec:NONE");
        assert!(rank("pnmdec") > rank("avdec_h264") && rank("vmncdec") <= rank("avdec_h264"));
    }
}
