use super::{Graph, Model, Network, Runtime, Weights, detector, mudeep};
use crate::{Detector, Embedder};
use candle_core::{Device, Tensor};
use rand::SeedableRng;
use rand::rngs::StdRng;
use reidd_core::domain::Descriptor;
use reidd_kernels::{Extent, Isa};
use reidd_testing::Noise;

#[test]
fn the_published_trunk_has_the_papers_sizes() {
    let graph = mudeep::published_trunk();
    let extents = graph.extents([160, 60]);
    let before = |name: &str| extents[graph.nodes.iter().position(|node| node.name == name).unwrap() - 1];
    assert_eq!(before("multi_scale_a.pooled.0"), Extent::new(78, 28, 96));
    assert_eq!(before("reduction.strided.0"), Extent::new(78, 28, 96));
    assert_eq!(before("multi_scale_b.point.0"), Extent::new(39, 14, 256));
    assert_eq!(graph.output(mudeep::paper::CROP), Extent::new(39, 14, 256));
    let shapes = mudeep::paper::dense_shapes(mudeep::paper::FEATURES, 871).map(|(_, shape)| shape);
    assert_eq!(shapes, [[39 * 14 * 256, 4096], [4096, 512], [512 + 1, 2], [4096 + 1, 871]]);
}

fn shipped_detector() -> Graph {
    detector::graph(&Detector::built_in_weights().unwrap()).unwrap()
}

fn shipped_embedder() -> Graph {
    mudeep::compact(&Embedder::built_in_weights().unwrap()).unwrap()
}

fn full_width_detector() -> Graph {
    detector::graph(&Weights::default()).unwrap()
}

#[test]
fn a_detector_takes_its_widths_from_its_weights_if_they_fit_together() {
    let narrowed = |layer: &str| {
        let graph = full_width_detector();
        let mut weights = random_network(&graph).weights(candle_core::DType::F32).unwrap();
        assert_eq!(detector::graph(&weights).unwrap().cost([288, 512]), graph.cost([288, 512]));
        weights.0.insert(layer.to_owned(), weights.0[layer].narrow(1, 0, 16).unwrap());
        detector::graph(&weights).map(|narrow| graph.cost([8, 8]) - narrow.cost([8, 8]))
    };
    assert_eq!(narrowed("neck.8.1").unwrap(), 80 * (9 * 96 + 5));
    assert!(narrowed("layer3.1.conv2").unwrap_err().to_string().contains("does not fit"));
}

#[test]
fn the_fingerprint_follows_the_layers_alone() {
    let graph = shipped_embedder();
    let mut weights = Embedder::built_in_weights().unwrap();
    let before = weights.fingerprint(&graph);
    weights.0.insert("other".to_owned(), weights.0["feature"].clone());
    assert_eq!(weights.fingerprint(&graph), before);
    weights.0.insert("feature".to_owned(), weights.0["feature"].neg().unwrap());
    assert_ne!(weights.fingerprint(&graph), before);
}

#[test]
fn an_embedder_takes_its_layout_from_its_weights() {
    let shipped = mudeep::Layout::of(&Embedder::built_in_weights().unwrap()).unwrap();
    assert_eq!((shipped.crop(), shipped.head), (mudeep::CROP, mudeep::Head::AllStripes(256)));

    // As release 0.4 wrote them: no crop height, two blocks a stage, and one dense layer for each stripe in turn.
    let graph = mudeep::compact(&Weights::default()).unwrap();
    let weights = random_network(&graph).weights(candle_core::DType::F16).unwrap();
    let layout = mudeep::Layout::of(&weights).unwrap();
    assert_eq!((layout.crop(), layout.blocks), ([128, 64], [2, 2]));
    assert_eq!(layout.graph(&weights).unwrap().output(layout.crop()).values(), 512);
    assert!(layout.with_crop_height(200).unwrap_err().to_string().contains("a multiple of 64"));
}

fn random_network(graph: &Graph) -> Network {
    let weights = Network::fresh_weights(graph, &mut StdRng::seed_from_u64(0)).unwrap();
    Network::new(graph.clone(), &weights, &Device::Cpu, Isa::best()).unwrap()
}

#[test]
fn bytes_agree_with_floats_on_every_network() {
    let shipped = |graph, weights: anyhow::Result<Weights>| {
        Network::new(graph, &weights.unwrap(), &Device::Cpu, Isa::best()).unwrap()
    };
    let full_width_embedder = mudeep::compact(&Weights::default()).unwrap();
    let cases = [
        (shipped_embedder(), shipped(shipped_embedder(), Embedder::built_in_weights()), mudeep::CROP),
        (shipped_detector(), shipped(shipped_detector(), Detector::built_in_weights()), [72, 40]),
        (full_width_embedder.clone(), random_network(&full_width_embedder), [128, 64]),
        (mudeep::published_trunk(), random_network(&mudeep::published_trunk()), [32, 20]),
    ];
    for (graph, network, size) in cases {
        let pixels: Vec<_> =
            Noise::new(1).many(2 * size[0] * size[1] * 3).iter().map(|value| (value * 128.0 + 128.0) as u8).collect();
        let images = Tensor::from_slice(&pixels, (2, size[0], size[1], 3), &Device::Cpu).unwrap();
        let weights = network.export(&[images]).unwrap();
        let [bytes, floats] = [Runtime::Int8, Runtime::Float(Device::Cpu)]
            .map(|runtime| Model::new(graph.clone(), &weights, &runtime).unwrap().run(pixels.clone(), size).unwrap());
        assert_eq!((bytes.len(), floats.len()), (2 * graph.output(size).values(), bytes.len()));
        let similarity = Descriptor::new(&bytes).similarity(&Descriptor::new(&floats));
        assert!(similarity > 0.998, "{similarity} at {size:?}, with {} nodes", graph.nodes.len());
    }
}

#[test]
fn every_layer_that_is_not_frozen_gets_a_gradient() {
    let [height, width] = mudeep::CROP;
    for graph in [shipped_embedder(), shipped_detector()] {
        let network = random_network(&graph);
        let pixels = Noise::new(2).many(2 * height * width * 3).into_iter().map(|value| (value * 128.0 + 128.0) as u8);
        let images = Tensor::from_iter(pixels, &Device::Cpu).unwrap().reshape((2, height, width, 3)).unwrap();
        let gradients = network.forward(&images, true).unwrap().exp().unwrap().backward().unwrap();
        for (name, variable, _) in network.trainable() {
            assert!(
                gradients.get(variable).unwrap().sqr().unwrap().sum_all().unwrap().to_scalar::<f32>().unwrap() > 0.0,
                "{name}"
            );
        }
    }
}

#[test]
fn pytorch_filters_are_turned_to_our_layout() {
    let filters = Tensor::arange(0f32, 64.0 * 147.0, &Device::Cpu).unwrap().reshape((64, 3, 7, 7)).unwrap();
    let norm = ["weight", "bias", "running_mean", "running_var"].into_iter().zip([-1f32, -2.0, -3.0, -4.0]);
    let norm = norm.map(|(part, value)| (format!("bn1.{part}"), Tensor::full(value, 64, &Device::Cpu).unwrap()));
    let weights = Weights(norm.chain([("conv1.weight".to_owned(), filters)]).collect())
        .with_resnet_layers(&full_width_detector())
        .unwrap();
    let rows = weights.get("conv1", [149, 64]).unwrap().to_vec2::<f32>().unwrap();
    let filter = 5;
    let channel = 2;
    let y = 3;
    let x = 4;
    assert_eq!(rows[(y * 7 + x) * 3 + channel][filter], (((filter * 3 + channel) * 7 + y) * 7 + x) as f32);
    assert_eq!([rows[147][0], rows[148][0]], [-1.0, -2.0]);
}
