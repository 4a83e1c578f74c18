use std::ops::Range;

use crate::*;

/// Every kind of memory that can hold a box of texels.
enum Memory {
    Host(Vec<u16>),
    Pinned(PinnedBuffer<u16>),
    Buffer(Buffer<u16>),
    Volume(Volume<u16>),
    Array(Array<u16>),
}

impl Memory {
    fn new(kind: usize, stream: &Stream, extent: Extent, values: &[u16]) -> Result<Self> {
        Ok(match kind {
            0 => Self::Host(values.to_vec()),
            1 => Self::Pinned(PinnedBuffer::from_slice(stream.context(), values)?),
            2 => Self::Buffer(Buffer::from_slice(stream, values)?),
            3 => Self::Volume(Volume::from_slice(stream, extent, values)?),
            _ => Self::Array(Array::from_slice(stream, ArrayShape::volume(extent), values)?),
        })
    }

    fn view(&self, extent: Extent) -> View<'_, u16> {
        match self {
            Self::Host(host) => View::from(host).shaped(extent),
            Self::Pinned(pinned) => pinned.slice(..).shaped(extent),
            Self::Buffer(buffer) => buffer.slice(..).shaped(extent),
            Self::Volume(volume) => volume.into(),
            Self::Array(array) => array.into(),
        }
    }

    fn view_mut(&mut self, extent: Extent) -> ViewMut<'_, u16> {
        match self {
            Self::Host(host) => ViewMut::from(host).shaped(extent),
            Self::Pinned(pinned) => pinned.slice_mut(..).shaped(extent),
            Self::Buffer(buffer) => buffer.slice_mut(..).shaped(extent),
            Self::Volume(volume) => volume.into(),
            Self::Array(array) => array.into(),
        }
    }
}

/// The indices of a box's elements in a packed volume.
fn indices(extent: Extent, [xs, ys, zs]: [Range<usize>; 3]) -> Vec<usize> {
    let rows = zs.flat_map(|z| ys.clone().map(move |y| z * extent.height + y));
    rows.flat_map(|row| xs.clone().map(move |x| row * extent.width + x)).collect()
}

#[test]
fn boxes_are_copied_between_every_kind_of_memory_in_either_context() -> Result<()> {
    let (rigs, mut random) = ([Rig::new()?, Rig::peer()?], fastrand::Rng::with_seed(1));
    for case in 0..400 {
        let (from_kind, to_kind) = (case % 5, case / 5 % 5);
        let [from_stream, to_stream, stream] = [25, 50, 100].map(|period| &rigs[case / period % 2].stream);
        let size = [9, 4, 3].map(|most| random.usize(1..most));
        let mut place = || {
            let ranges = size.map(|size| random.usize(..3) + size).map(|end| (end, end + random.usize(..3)));
            let extent = Extent::from((ranges[0].1, ranges[1].1, ranges[2].1));
            let values: Vec<u16> = (0..extent.count()).map(|_| random.u16(..)).collect();
            (extent, [0, 1, 2].map(|axis| ranges[axis].0 - size[axis]..ranges[axis].0), values)
        };
        let ((from_extent, from_box, source), (to_extent, to_box, mut expected)) = (place(), place());
        let from = Memory::new(from_kind, from_stream, from_extent, &source)?;
        let mut to = Memory::new(to_kind, to_stream, to_extent, &expected)?;

        let ([x, y, z], [to_x, to_y, to_z]) = (from_box.clone(), to_box.clone());
        stream.copy(from.view(from_extent).view(x, y, z), to.view_mut(to_extent).view_mut(to_x, to_y, to_z))?;
        for (from, to) in indices(from_extent, from_box).into_iter().zip(indices(to_extent, to_box)) {
            expected[to] = source[from];
        }
        assert_eq!(to_stream.read(to.view(to_extent))?, expected, "case {case}");
    }
    Ok(())
}

#[test]
fn a_bad_view_is_reported_by_the_copy() -> Result<()> {
    let rig = Rig::new()?;
    let (volume, mut other) = (Volume::<u8>::new(&rig.context, (4, 3, 2))?, Volume::new(&rig.context, (3, 4, 2))?);
    assert_eq!(
        rig.stream.read(volume.view(.., 1..=3, ..)).unwrap_err().to_string(),
        "view: y range 1..4 is outside 0..3"
    );
    assert_eq!(
        rig.stream.copy(&volume, &mut other).unwrap_err().to_string(),
        "copy: 4x3x2 elements do not match 3x4x2"
    );
    assert!(matches!(refusal(rig.stream.copy(&[0; 23], &mut other)), ErrorKind::ExtentMismatch { .. }));
    assert!(matches!(refusal(rig.stream.read(volume.view(..=usize::MAX, .., ..))), ErrorKind::OutOfRange { .. }));
    Ok(())
}

#[test]
fn sizes_may_be_zero_but_not_absurd() -> Result<()> {
    let rig = Rig::new()?;
    assert!(rig.stream.read(&Buffer::<u32>::zeroed(&rig.stream, 0)?)?.is_empty());
    assert!(rig.stream.read(&Volume::<u32>::zeroed(&rig.stream, (4, 0, 2))?)?.is_empty());
    assert!(rig.stream.read(&rig.stream.allocate::<u32>(0)?)?.is_empty());
    assert!(PinnedBuffer::<u32>::zeroed(&rig.context, 0)?.read()?.is_empty());
    assert!(matches!(refusal(Array::<u8>::new(&rig.context, ArrayShape::plane(4, 0))), ErrorKind::Invalid(_)));
    assert!(matches!(refusal(Buffer::<u32>::new(&rig.context, usize::MAX / 2)), ErrorKind::TooLarge { .. }));
    assert!(matches!(refusal(Volume::<u8>::new(&rig.context, (1 << 32, 1 << 32))), ErrorKind::TooLarge { .. }));
    assert_eq!(Buffer::<u8>::new(&rig.context, 1 << 50).unwrap_err().status(), Some(sys::CUDA_ERROR_OUT_OF_MEMORY));
    Ok(())
}

#[test]
fn a_fill_sets_only_its_box_to_any_value() -> Result<()> {
    fn check<T: Pod + PartialEq + std::fmt::Debug>(stream: &Stream, value: T) -> Result<()> {
        let extent = Extent::from((5, 3, 4));
        for [x, y, z] in [[1..4, 1..3, 1..3], [0..5, 0..3, 2..4], [3..5, 2..3, 0..1]] {
            let (mut volume, mut expected) = (Volume::zeroed(stream, extent)?, vec![T::zeroed(); extent.count()]);
            stream.fill(volume.view_mut(x.clone(), y.clone(), z.clone()), value)?;
            indices(extent, [x, y, z]).into_iter().for_each(|index| expected[index] = value);
            assert_eq!(stream.read(&volume)?, expected);
        }
        Ok(())
    }
    let stream = Rig::new()?.stream;
    check(&stream, 7u8)?;
    check(&stream, 0x1234u16)?;
    check(&stream, 1.5f32)?;
    check(&stream, 0.1f64)?;
    check(&stream, [1u8, 2, 3])?;
    check(&stream, [0.25f32, 0.5, 0.75, 1.0])
}

#[test]
fn every_shape_of_array_holds_its_texels() -> Result<()> {
    let rig = Rig::new()?;
    for shape in [
        ArrayShape::line(5),
        ArrayShape::plane(5, 3).with_gather(),
        ArrayShape::volume((5, 3, 2)).with_surface(),
        ArrayShape::layered_lines(5, 3),
        ArrayShape::layered_planes(5, 3, 2),
        ArrayShape::cubemap(3),
        ArrayShape::layered_cubemaps(3, 2),
    ] {
        let texels: Vec<[i16; 2]> = (0..shape.extent().count() as i16).map(|index| [index, -index]).collect();
        assert_eq!(rig.stream.read(&Array::from_slice(&rig.stream, shape, &texels)?)?, texels, "{shape:?}");
    }
    Ok(())
}

#[test]
fn mipmap_levels_halve_and_outlive_their_chain() -> Result<()> {
    let (rig, shape) = (Rig::new()?, ArrayShape::layered_planes(9, 4, 3));
    assert!(matches!(
        refusal(MipmappedArray::<u8>::new(&rig.context, shape, 5)),
        ErrorKind::AboveLimit { limit: 4, .. }
    ));
    let chain = MipmappedArray::<u8>::new(&rig.context, shape, shape.full_levels())?;
    assert_eq!(chain.level(usize::MAX).unwrap_err().call(), "cuMipmappedArrayGetLevel");
    let mut level = chain.level(2)?;
    drop(chain);
    assert_eq!(level.shape().extent(), (2, 1, 3).into());
    rig.stream.copy(&[1, 2, 3, 4, 5, 6], &mut level)?;
    assert_eq!(rig.stream.read(level.view(1.., .., ..))?, [2, 4, 6]);
    Ok(())
}

#[test]
fn a_pool_counts_keeps_and_gives_back_memory() -> Result<()> {
    let rig = Rig::new()?;
    let pool = Pool::new(&rig.context)?;
    pool.set_release_threshold(u64::MAX)?;
    assert_eq!(pool.release_threshold()?, u64::MAX);
    let buffer = pool.allocate::<u32>(&rig.stream, 256)?;
    assert_eq!(pool.usage()?.used, 1024);
    drop(buffer);
    rig.stream.synchronize()?;
    assert!(matches!(pool.usage()?, PoolUsage { used: 0, used_high: 1024, reserved: 1.., .. }));
    pool.trim_to(0)?;
    assert_eq!(pool.usage()?.reserved, 0);

    let mut survivor = pool.allocate::<u32>(&rig.stream, 2)?;
    drop(pool);
    rig.stream.fill(&mut survivor, 9)?;
    assert_eq!(rig.stream.read(&survivor)?, [9, 9]);
    Ok(())
}
