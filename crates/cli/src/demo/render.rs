//! Ray marching through two texture references: the volume, and the colour table.

use cardless::{Array, ArrayShape, Buffer, Extent, Filter, LaunchConfig, Result, Sampler};

use super::Worker;
use super::scene::Scene;

/// The red, green, blue and alpha of each pixel of a square, row by row.
pub(super) fn render(worker: &Worker, volume: &Array<f32>, scene: &Scene, side: usize) -> Result<Vec<[u8; 4]>> {
    let Worker { stream, module } = worker;
    let smooth = Sampler::default().normalized().filter(Filter::Linear);

    let densities = module.texture("volume")?;
    densities.set_sampler(smooth.border([0.0; 4]))?;
    densities.bind_array(volume)?;

    let (colours, table) = (module.texture("colours")?, scene.colour_table());
    colours.set_sampler(smooth)?;
    colours.bind_array(&Array::from_slice(stream, ArrayShape::line(table.len()), &table)?)?;

    let Extent { width, height, depth } = scene.extent;
    let half_size = [width, height, depth].map(|voxels| voxels as f32 * scene.voxel / 2.0);
    let mut pixels = Buffer::new(stream.context(), side * side)?;
    let arguments = (&mut pixels, side as i32, half_size, scene.voxel, scene.gas_radius, scene.core_light);
    // SAFETY: `render` writes `side * side` pixels.
    unsafe { stream.launch(&module.kernel("render")?, LaunchConfig::covering((side, side), (8, 8)), arguments) }?;
    stream.read(&pixels)
}
