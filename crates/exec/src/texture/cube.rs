//! Cube maps: the face that a direction meets, and the texels across a face's edges.

use std::ops::Neg;

use super::address::{fixed, flush};
use super::gradient::cut;

/// A face, in the order +x, -x, +y, -y, +z, -z.
pub(super) type Face = u32;

/// The face of `direction` along `axis`, and its two coordinates there.
fn on_face<T: Copy + Neg<Output = T>>([x, y, z]: [T; 3], axis: usize, negative: bool) -> (Face, [T; 2]) {
    match (axis, negative) {
        (0, false) => (0, [-z, -y]),
        (0, true) => (1, [z, -y]),
        (1, false) => (2, [x, z]),
        (1, true) => (3, [x, -z]),
        (_, false) => (4, [x, -y]),
        (_, true) => (5, [-x, -y]),
    }
}

/// The inverse of [`on_face`], for a face at the distance `major`.
fn direction<T: Copy + Neg<Output = T>>(face: Face, [s, t]: [T; 2], major: T) -> [T; 3] {
    [[major, -t, -s], [-major, -t, s], [s, major, t], [s, -major, -t], [s, -t, major], [-s, -t, -major]][face as usize]
}

/// Ties go to z, then y.
fn longest_axis<T: PartialOrd>([x, y, z]: [T; 3]) -> usize {
    if z >= x && z >= y { 2 } else { usize::from(y >= x) }
}

/// A direction scaled to the unit cube, as compiled code does before it fetches: by a reciprocal, not a division.
pub(super) fn onto_cube(direction: [f32; 3]) -> [f32; 3] {
    let longest = direction.into_iter().map(f32::abs).fold(0.0, f32::max);
    let reciprocal = flush(1.0 / flush(longest));
    direction.map(|coordinate| coordinate * reciprocal)
}

/// The face that a point of the unit cube is on, and its coordinates there from -1 to 1.
pub(super) fn project(point: [f32; 3]) -> (Face, [f32; 2]) {
    let axis = longest_axis(point.map(|coordinate| if coordinate.is_nan() { -1.0 } else { flush(coordinate).abs() }));
    on_face(point.map(flush), axis, flush(point[axis]) < 0.0)
}

/// A coordinate on a face as a normalized one, cut to as many bits as any level keeps.
pub(super) fn normalize(coordinate: f32) -> f32 {
    (fixed(coordinate.clamp(-2.0, 2.0), 22) + (1 << 22)) as f32 / (1 << 23) as f32
}

/// The face and texel for an index that is one step over one edge of `face`.
pub(super) fn across_edge(face: Face, index: [i32; 2], size: u32) -> (Face, [u32; 2]) {
    // In half texels from the centre, the step over the edge becomes a step down the next face.
    let size = size as i32;
    let point = direction(face, index.map(|index| (2 * index + 1 - size).clamp(-size, size)), size - 1);
    let axis = longest_axis(point.map(i32::abs));
    let (face, place) = on_face(point, axis, point[axis] < 0);
    (face, place.map(|half_texels| ((half_texels + size - 1) / 2) as u32))
}

/// The step from `point` to `neighbour`, both on the unit cube, in normalized coordinates of the first one's face,
/// and whether it leaves that face. To the opposite face it is endless.
pub(super) fn step(point: [f32; 3], neighbour: [f32; 3]) -> ([f32; 3], bool) {
    let (face, next_face) = (project(point).0, project(neighbour).0);
    let (axis, next_axis) = (face as usize / 2, next_face as usize / 2);
    let mut step: [f32; 3] = std::array::from_fn(|axis| (flush(neighbour[axis]) - flush(point[axis])) / 2.0);
    if next_face == face ^ 1 {
        step = [f32::INFINITY; 3];
    } else if next_face != face {
        // Up to the edge, and on from it.
        step[next_axis] = [next_axis, axis].map(|axis| cut(step[axis].abs().into())).iter().sum::<f64>() as f32;
    }
    let (_, [s, t]) = on_face(step, axis, face % 2 == 1);
    ([s, t, 0.0], next_face != face)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_go_to_z_then_y() {
        assert_eq!([[1.0, 1.0, -1.0], [1.0, -1.0, 0.5], [-1.0, 0.5, 0.5]].map(|point| project(point).0), [5, 3, 1]);
    }

    #[test]
    fn the_right_edge_of_plus_z_meets_the_left_edge_of_plus_x() {
        assert_eq!(across_edge(4, [8, 2], 8), (0, [0, 2]));
        assert_eq!(across_edge(0, [-1, 2], 8), (4, [7, 2]));
        assert_eq!(across_edge(5, [1, -1], 8), (2, [6, 0]));
    }
}
