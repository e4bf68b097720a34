//! The binary as users run it, on real footage and through a real RTSP server.

mod accuracy;
mod adapting;
mod api;
mod browser;
mod client;
mod commissioning;
mod console;
mod counting;
mod evaluation;
mod field;
mod files;
mod fixtures;
mod images;
mod live;
mod onnx;
mod openvino;
mod packaging;
#[path = "../peers/mod.rs"]
mod peers;
mod posters;
mod relay;
mod state;
mod suggestions;
#[path = "../support/mod.rs"]
mod support;
mod tiny_onnx;
mod tiny_openvino;
mod training;
mod wardrobe;
mod watchlist;
mod webhook;
