//! The volume split along z over two devices, and its smoothing.
//!
//! Each slab also holds a halo: the one slice beyond its inner face, which the other slab owns and refreshes.

use std::ops::Range;

use cardless::{Argument, Array, ArrayShape, Extent, Graph, GraphBuilder, LaunchConfig, Node, Result, Stream, Volume};

use super::Worker;
use super::scene::Scene;

pub(super) struct Slabs<'a> {
    slabs: Vec<Slab<'a>>,
    extent: Extent,
}

struct Slab<'a> {
    stream: &'a Stream,
    volume: Volume<f32>,
    /// The slices of the whole that it holds, halo included.
    held: Range<usize>,
    /// The slices of the whole that are its own.
    owned: Range<usize>,
    blur: Graph,
}

impl<'a> Slabs<'a> {
    pub(super) fn split(scene: &Scene, workers: [&'a Worker; 2]) -> Result<Self> {
        let (depth, middle) = (scene.extent.depth, scene.extent.depth.div_ceil(2));
        let shares = workers.into_iter().zip([0..middle, middle..depth]).filter(|(_, owned)| !owned.is_empty());
        let slabs = shares.map(|(worker, owned)| Slab::new(worker, scene, owned)).collect::<Result<_>>()?;
        Ok(Self { slabs, extent: scene.extent })
    }

    pub(super) fn smooth(&mut self, steps: u16) -> Result<()> {
        for _ in 0..steps {
            self.slabs.iter_mut().try_for_each(|slab| slab.stream.launch_graph(&mut slab.blur))?;
            if let [near, far] = &mut self.slabs[..] {
                near.send(near.owned.end - 1, far)?;
                far.send(far.owned.start, near)?;
            }
        }
        self.slabs.iter().try_for_each(|slab| slab.stream.synchronize())
    }

    /// The whole volume, as an array on the first device.
    pub(super) fn gather(&self) -> Result<Array<f32>> {
        let stream = self.slabs[0].stream;
        let mut whole = Array::new(stream.context(), ArrayShape::volume(self.extent))?;
        for slab in &self.slabs {
            let owned = slab.volume.view(.., .., slab.local(slab.owned.clone()));
            stream.copy(owned, whole.view_mut(.., .., slab.owned.clone()))?;
        }
        Ok(whole)
    }
}

impl<'a> Slab<'a> {
    fn new(worker: &'a Worker, scene: &Scene, owned: Range<usize>) -> Result<Self> {
        let Extent { width, height, depth } = scene.extent;
        let held = owned.start.saturating_sub(1)..depth.min(owned.end + 1);
        let bytes = &scene.densities[held.start * width * height..held.end * width * height];
        let densities: Vec<f32> = bytes.iter().map(|&density| f32::from(density) / 255.0).collect();
        let mut volume = Volume::from_slice(&worker.stream, (width, height, held.len()), &densities)?;
        let blur = blur_graph(worker, &mut volume)?;
        Ok(Self { stream: &worker.stream, volume, held, owned, blur })
    }

    /// Where slices of the whole lie in this slab.
    fn local(&self, slices: Range<usize>) -> Range<usize> {
        slices.start - self.held.start..slices.end - self.held.start
    }

    /// Copies slice `z` of the whole into the halo of `other`.
    fn send(&self, z: usize, other: &mut Self) -> Result<()> {
        let halo = other.local(z..z + 1);
        self.stream.copy(self.volume.view(.., .., self.local(z..z + 1)), other.volume.view_mut(.., .., halo))
    }
}

/// A graph that blurs `volume` along x, y and z, through two scratch volumes that exist only while they are needed.
fn blur_graph(worker: &Worker, volume: &mut Volume<f32>) -> Result<Graph> {
    let kernel = worker.module.kernel("blur")?;
    let (extent, pitch) = (volume.extent(), volume.pitch() / size_of::<f32>());
    let size = [extent.width, extent.height, extent.depth].map(|side| side as i32);
    let blur =
        |graph: &mut GraphBuilder, from: (&dyn Argument, usize), to: (&dyn Argument, usize), axis: i32, after: Node| {
            let arguments: &[&dyn Argument] = &[from.0, &(from.1 as i32), to.0, &(to.1 as i32), &size, &axis];
            // SAFETY: `blur` reads and writes `size` floats, in rows at the given pitches.
            unsafe { graph.launch(&kernel, LaunchConfig::covering(extent, (32, 8)), arguments, &[after]) }
        };

    let mut graph = GraphBuilder::new(worker.stream.context())?;
    let (allocated, mut first) = graph.allocate::<f32>(extent.count(), &[])?;
    let along_x = blur(&mut graph, (&&*volume, pitch), (&&mut first, extent.width), 0, allocated)?;
    let (allocated, mut second) = graph.allocate::<f32>(extent.count(), &[along_x])?;
    let along_y = blur(&mut graph, (&&first, extent.width), (&&mut second, extent.width), 1, allocated)?;
    graph.free(first, &[along_y])?;
    let along_z = blur(&mut graph, (&&second, extent.width), (&volume, pitch), 2, along_y)?;
    graph.free(second, &[along_z])?;
    graph.build()
}
