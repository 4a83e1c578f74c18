//! What the demo shows: a volume, generated or the user's, and its colours.
//!
//! Only exactly rounded operations are used, and no libm, so every machine makes the same bytes.

use std::f32::consts::{FRAC_PI_2, TAU};

use cardless::Extent;

/// The number of entries in the colour table.
const COLOURS: usize = 256;

/// Towards the camera of `kernels.cu`.
const FRONT: [f32; 3] = [0.48, 0.36, 0.8];

/// A density with its red, green and blue, and for gas its opacity over a unit of length. Solids begin at 0.5.
type Stop = (f32, [f32; 4]);

const FIRE_AND_ENAMEL: &[Stop] = &[
    (0.00, [0.10, 0.02, 0.40, 0.0]),
    (0.08, [0.30, 0.03, 0.45, 0.12]),
    (0.18, [1.10, 0.08, 0.22, 0.7]),
    (0.28, [3.20, 0.60, 0.08, 4.5]),
    (0.38, [6.00, 2.80, 0.60, 12.0]),
    (0.48, [8.00, 6.50, 3.50, 14.0]),
    (0.51, [0.02, 0.10, 0.30, 0.0]),
    (0.70, [0.02, 0.16, 0.36, 0.0]),
    (0.88, [0.04, 0.42, 0.48, 0.0]),
    (1.00, [0.55, 0.75, 0.70, 0.0]),
];

const MIST_AND_IVORY: &[Stop] = &[
    (0.00, [0.05, 0.10, 0.40, 0.0]),
    (0.10, [0.05, 0.20, 0.60, 0.1]),
    (0.30, [0.70, 0.16, 0.14, 1.2]),
    (0.48, [0.90, 0.45, 0.20, 3.0]),
    (0.51, [0.50, 0.36, 0.22, 0.0]),
    (1.00, [0.70, 0.62, 0.50, 0.0]),
];

/// A volume, and how it is to look.
pub(super) struct Scene {
    pub(super) extent: Extent,
    /// From 0 to 255, with x varying fastest.
    pub(super) densities: Vec<u8>,
    /// The edge of a voxel, where the camera sees the unit ball.
    pub(super) voxel: f32,
    /// How far from the centre gas glows.
    pub(super) gas_radius: f32,
    /// The brightness of the light at the centre.
    pub(super) core_light: f32,
    stops: &'static [Stop],
}

impl Scene {
    /// An opened ball of gyroid around a knot of gas.
    pub(super) fn generate(extent: Extent) -> Self {
        let Extent { width, height, depth } = extent;
        let voxel = 2.0 / width.min(height).min(depth) as f32;
        let coordinates = |size: usize| (0..size).map(move |index| (index as f32 + 0.5 - size as f32 / 2.0) * voxel);
        let mut densities = Vec::with_capacity(extent.count());
        for z in coordinates(depth) {
            for y in coordinates(height) {
                densities.extend(coordinates(width).map(|x| (density([x, y, z]) * 255.0 + 0.5) as u8));
            }
        }
        Self { extent, densities, voxel, gas_radius: 0.61, core_light: 1.0, stops: FIRE_AND_ENAMEL }
    }

    /// Any volume, scaled so that its corners are in view.
    pub(super) fn of(extent: Extent, densities: Vec<u8>) -> Self {
        let size = [extent.width, extent.height, extent.depth].map(|size| size as f32);
        let voxel = 2.2 / dot(size, size).sqrt();
        Self { extent, densities, voxel, gas_radius: 2.0, core_light: 0.0, stops: MIST_AND_IVORY }
    }

    /// The colour of each density from 0 to 1.
    pub(super) fn colour_table(&self) -> Vec<[f32; 4]> {
        let colour = |density: f32| {
            let next = self.stops.partition_point(|&(stop, _)| stop <= density);
            let ((low, from), (high, to)) = (self.stops[next - 1], self.stops[next]);
            std::array::from_fn(|channel| {
                from[channel] + (to[channel] - from[channel]) * (density - low) / (high - low)
            })
        };
        (0..COLOURS).map(|index| colour((index as f32 + 0.5) / COLOURS as f32)).collect()
    }
}

fn density(point: [f32; 3]) -> f32 {
    let radius = dot(point, point).sqrt();
    if radius > 0.99 {
        return 0.0;
    }
    let gas = if radius < 0.62 { knot(point) } else { 0.0 };
    gas.max(shell(point, radius))
}

fn shell(point: [f32; 3], radius: f32) -> f32 {
    const FREQUENCY: f32 = 17.0;
    if radius < 0.55 {
        return 0.0;
    }
    let [x, y, z] = point.map(|coordinate| coordinate * FREQUENCY);
    let gyroid = sin(x) * cos(y) + sin(y) * cos(z) + sin(z) * cos(x);
    let from_wall = (0.2 - gyroid) / (1.4 * FREQUENCY);
    let from_shell = (radius - 0.82).abs() - 0.14;
    let from_opening = (dot(point, FRONT) / radius - 0.80) * 1.3;
    let distance = rounded_max(rounded_max(from_wall, from_shell), from_opening);
    // The table paints a solid by the density just under its skin.
    let inside = 0.9 + 0.1 * point[1];
    (0.5 - distance * 22.0).clamp(0.0, inside)
}

/// A (2, 5) torus knot that faces the camera, around a core.
fn knot(point: [f32; 3]) -> f32 {
    let (x, y) = (dot(point, [0.8575, 0.0, -0.5145]), dot(point, [-0.1852, 0.9330, -0.3087]));
    let ring = (x * x + y * y).sqrt().max(1e-6);
    let across = [ring - 0.31, dot(point, FRONT) - 0.1];
    // The tube's two strands turn 5/2 times in a lap: the square root of the fifth power of the direction.
    let direction = [y / ring, x / ring];
    let [real, imaginary] =
        (0..4).fold(direction, |[a, b], _| [a * direction[0] - b * direction[1], a * direction[1] + b * direction[0]]);
    let strand = [((1.0 + real) / 2.0).max(0.0).sqrt(), ((1.0 - real) / 2.0).max(0.0).sqrt().copysign(imaginary)];
    let squared_distance = |side: f32| {
        let [a, b] = [0, 1].map(|axis| across[axis] - side * 0.115 * strand[axis]);
        a * a + b * b
    };
    let from_knot = squared_distance(1.0).min(squared_distance(-1.0));
    let from_centre = dot(point, point);
    let haze = 0.11 * (1.0 - from_centre / 0.38).max(0.0);
    let glow = (haze + 0.44 / (1.0 + from_knot * 600.0)).max(0.48 - 16.0 * from_centre);
    glow.min(0.47) * ((0.38 - from_centre) * 9.0).min(1.0)
}

fn dot(a: [f32; 3], b: [f32; 3]) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// The greater of two distances, with the corner between them rounded off.
fn rounded_max(a: f32, b: f32) -> f32 {
    const RADIUS: f32 = 0.04;
    let overlap = (RADIUS - (a - b).abs()).max(0.0);
    a.max(b) + overlap * overlap / (4.0 * RADIUS)
}

/// Taylor's series to the 11th power, on the nearest turn.
fn sin(angle: f32) -> f32 {
    let x = angle - TAU * (angle / TAU + 0.5f32.copysign(angle)) as i32 as f32;
    x * [110.0, 72.0, 42.0, 20.0, 6.0].iter().fold(1.0, |tail, divisor| 1.0 - x * x / divisor * tail)
}

fn cos(angle: f32) -> f32 {
    sin(angle + FRAC_PI_2)
}
