use crate::*;

impl Rig {
    fn fetch(&self, len: usize, offset: usize) -> Result<Vec<f32>> {
        let mut output = Buffer::<f32>::new(&self.context, len)?;
        self.launch("fetch_index", len, (&mut output, offset as u32))?;
        self.stream.read(&output)
    }

    /// Samples the reference, or `object` at a level.
    fn sample(&self, object: Option<(&TextureObject, f32)>, points: &[[f32; 2]]) -> Result<Vec<f32>> {
        let (len, points) = (points.len(), Buffer::from_slice(&self.stream, points)?);
        let mut output = Buffer::<f32>::new(&self.context, len)?;
        match object {
            Some((texture, level)) => self.launch("sample_object", len, (&mut output, &points, texture, level))?,
            None => self.launch("sample", len, (&mut output, &points))?,
        }
        self.stream.read(&output)
    }

    /// Three levels, which hold 10, 20 and 30.
    fn mipmaps(&self) -> Result<MipmappedArray<f32>> {
        let chain = MipmappedArray::new(&self.context, ArrayShape::plane(4, 4), 3)?;
        for level in 0..3 {
            self.stream.copy(&vec![10.0 * (level + 1) as f32; 16 >> (2 * level)], &mut chain.level(level)?)?;
        }
        Ok(chain)
    }
}

#[test]
fn a_bound_buffer_gives_its_offset_and_outlives_its_owner() -> Result<()> {
    let rig = Rig::new()?;
    let (image, buffer) =
        (rig.module.texture("image")?, Buffer::from_slice(&rig.stream, &[0.0f32, 1.0, 2.0, 3.0, 4.0])?);
    let offset = image.bind_buffer(buffer.slice(3..))?;
    assert_eq!((offset.bytes(), offset.texels()), (12, 3));
    assert_eq!((image.address()?, image.array()?), (Some(buffer.as_raw()), None));
    drop((buffer, image));
    let _successor = Buffer::from_slice(&rig.stream, &[9.0f32; 5])?;
    assert_eq!(rig.fetch(3, offset.texels())?, [3.0, 4.0, 0.0]);

    let image = rig.module.texture("image")?;
    image.unbind()?;
    assert_eq!((image.address()?, rig.fetch(1, 3)?), (None, vec![0.0]));
    Ok(())
}

#[test]
fn each_launch_reads_the_binding_of_its_moment() -> Result<()> {
    let rig = Rig::new()?;
    let (image, mut output) = (rig.module.texture("image")?, Buffer::<f32>::new(&rig.context, 3)?);
    for (index, texel) in [0u8, 51, 255].into_iter().enumerate() {
        let offset = image.bind_buffer(&Buffer::from_slice(&rig.stream, &[texel])?)?;
        rig.launch("fetch_index", 1, (output.slice_mut(index..), offset.texels() as u32))?;
    }
    assert_eq!(rig.stream.read(&output)?, [0.0, 0.2, 1.0]);
    Ok(())
}

#[test]
fn rows_and_arrays_are_addressed_and_filtered_alike_through_references_and_objects() -> Result<()> {
    let (rig, texels) = (Rig::new()?, [1.0f32, 2.0, 3.0, 4.0]);
    let rows = Volume::from_slice(&rig.stream, (2, 2), &texels)?;
    let array = Array::from_slice(&rig.stream, ArrayShape::plane(2, 2), &texels)?;
    let (image, points) = (rig.module.texture("image")?, [[0.5, 0.5], [1.25, 0.25], [0.25, -0.25]]);
    let linear = Sampler::default().normalized().filter(Filter::Linear);
    for (sampler, expected) in [
        (linear, [2.5, 2.0, 1.0]),
        (linear.address_mode(AddressMode::Wrap), [2.5, 1.0, 3.0]),
        (linear.address_mode(AddressMode::Mirror).filter(Filter::Point), [4.0, 2.0, 1.0]),
        (linear.border([7.0; 4]), [2.5, 7.0, 7.0]),
    ] {
        image.set_sampler(sampler)?;
        image.bind_rows(&rows)?;
        assert_eq!(rig.sample(None, &points)?, expected, "{sampler:?}");
        image.bind_array(&array)?;
        assert_eq!(rig.sample(None, &points)?, expected, "{sampler:?}");
        for object in [TextureObject::of_rows(&rows, sampler)?, TextureObject::of_array(&array, sampler)?] {
            assert_eq!(rig.sample(Some((&object, 0.0)), &points)?, expected, "{sampler:?}");
        }
    }
    assert_eq!((image.array()?, image.address()?), (Some(array.as_raw()), None));
    Ok(())
}

#[test]
fn mipmaps_are_blended() -> Result<()> {
    let rig = Rig::new()?;
    let (image, chain, mut output) =
        (rig.module.texture("image")?, rig.mipmaps()?, Buffer::<f32>::new(&rig.context, 1)?);
    let sampler = Sampler::default().normalized().mipmaps(Filter::Linear, 0.0, 2.0);
    image.set_sampler(sampler)?;
    image.bind_mipmapped_array(&chain)?;
    assert_eq!(image.mipmapped_array()?, Some(chain.as_raw()));
    rig.launch("sample_level", 1, (&mut output, 1.5f32))?;
    assert_eq!(rig.stream.read(&output)?, [25.0]);

    let object = TextureObject::of_mipmapped_array(&rig.mipmaps()?, sampler)?;
    assert_eq!(rig.sample(Some((&object, 0.5)), &[[0.5, 0.5]])?, [15.0]);
    Ok(())
}

#[test]
fn every_setting_reads_back() -> Result<()> {
    let image = Rig::new()?.module.texture("image")?;
    assert_eq!((image.sampler()?, image.format()?), (Sampler::default(), f32::FORMAT));
    macro_rules! round_trips {
        ($($setter:ident, $getter:ident: $value:expr;)*) => {
            $(image.$setter($value)?;)*
            $(assert_eq!(image.$getter()?, $value);)*
        };
    }
    round_trips! {
        set_normalized, is_normalized: true;
        set_address_modes, address_modes: [AddressMode::Wrap, AddressMode::Border, AddressMode::Mirror];
        set_filter, filter: Filter::Linear;
        set_reads_integers, reads_integers: true;
        set_srgb, is_srgb: true;
        set_exact_trilinear, is_exact_trilinear: true;
        set_border_color, border_color: [0.25, 0.5, 0.75, 1.0];
        set_max_anisotropy, max_anisotropy: 8;
        set_mipmap_filter, mipmap_filter: Filter::Linear;
        set_mipmap_level_bias, mipmap_level_bias: -1.5;
        set_mipmap_level_clamp, mipmap_level_clamp: (1.0, 3.5);
    }
    image.set_format::<[f32; 2]>()?;
    assert_eq!(image.format()?.channels, 2);
    Ok(())
}

#[test]
fn wrapping_needs_normalized_coordinates() -> Result<()> {
    let rig = Rig::new()?;
    let (image, array) = (rig.module.texture("image")?, Array::<f32>::new(&rig.context, ArrayShape::line(4))?);
    let (wrap, needed) =
        (Sampler::default().address_mode(AddressMode::Wrap), ErrorKind::NeedsNormalizedCoordinates(AddressMode::Wrap));
    assert_eq!(refusal(TextureObject::of_array(&array, wrap)), needed);
    assert_eq!(refusal(image.set_sampler(wrap)), needed);
    image.set_sampler(wrap.normalized())?;
    assert_eq!(refusal(rig.module.texture("image")?.set_normalized(false)), needed);
    assert_eq!(image.sampler()?, wrap.normalized());
    Ok(())
}

#[test]
fn integer_reads_cannot_be_filtered() -> Result<()> {
    let rig = Rig::new()?;
    let (image, linear) = (rig.module.texture("image")?, Sampler::default().filter(Filter::Linear));
    let (bytes, words) =
        (Array::<u8>::new(&rig.context, ArrayShape::line(4))?, Array::<i32>::new(&rig.context, ArrayShape::line(4))?);
    assert_eq!(refusal(TextureObject::of_array(&bytes, linear.integers())), ErrorKind::FilteredIntegers(u8::FORMAT));
    image.set_sampler(linear)?;
    image.bind_array(&bytes)?;
    assert_eq!(refusal(image.set_reads_integers(true)), ErrorKind::FilteredIntegers(u8::FORMAT));
    assert_eq!(refusal(image.bind_array(&words)), ErrorKind::FilteredIntegers(i32::FORMAT));
    assert_eq!(image.array()?, Some(bytes.as_raw()));
    Ok(())
}

#[test]
fn rows_must_be_aligned_and_keep_their_format() -> Result<()> {
    let rig = Rig::new()?;
    let (image, buffer) = (rig.module.texture("image")?, Buffer::<f32>::new(&rig.context, 240)?);
    let narrow = image.bind_rows(buffer.slice(..).shaped((30, 8))).unwrap_err();
    assert_eq!(narrow.to_string(), "bind_rows: pitch 120 is not a multiple of 32");
    let shifted = image.bind_rows(buffer.slice(8..).shaped((8, 29)));
    assert!(matches!(refusal(shifted), ErrorKind::Misaligned { what: "address", .. }));
    image.bind_rows(buffer.slice(..).shaped((8, 30)))?;
    assert!(matches!(refusal(image.set_format::<u32>()), ErrorKind::Invalid(_)));
    let foreign = Buffer::<f32>::new(&Rig::peer()?.context, 1)?;
    assert_eq!(refusal(image.bind_buffer(&foreign)), ErrorKind::WrongContext("the memory"));
    Ok(())
}

#[test]
fn an_object_keeps_its_buffer() -> Result<()> {
    let rig = Rig::new()?;
    let texture =
        TextureObject::of_buffer(&Buffer::from_slice(&rig.stream, &[-3i16, 4])?, Sampler::default().integers())?;
    let mut output = Buffer::<i32>::new(&rig.context, 2)?;
    rig.launch("fetch_object", 2, (&mut output, &texture))?;
    assert_eq!(rig.stream.read(&output)?, [-3, 4]);
    Ok(())
}

#[test]
fn surfaces_write_arrays() -> Result<()> {
    let rig = Rig::new()?;
    let (shape, reader) = (ArrayShape::plane(2, 2), Stream::new(&rig.context)?);
    assert!(matches!(refusal(SurfaceObject::new(&Array::<u32>::new(&rig.context, shape)?)), ErrorKind::Invalid(_)));
    let array = || Array::<u32>::new(&rig.context, shape.with_surface());
    let (by_object, by_reference) = (array()?, array()?);
    rig.launch("paint_object", (2, 2), (&SurfaceObject::new(&by_object)?,))?;
    rig.module.surface("canvas")?.bind_array(&by_reference)?;
    rig.launch("paint", (2, 2), ())?;
    assert_eq!([reader.read(&by_object)?, reader.read(&by_reference)?], [[0, 1, 10, 11]; 2]);
    Ok(())
}

#[test]
fn compressed_blocks_are_decoded() -> Result<()> {
    let rig = Rig::new()?;
    // In BC4 the first two bytes are the ends, and each texel has three bits that choose.
    let (white_then_black, black) = ([0x0008_00ffu32, 0], [0u32, 0]);
    let blocks = Array::from_slice(&rig.stream, ArrayShape::plane(2, 1), &[black, white_then_black])?;
    let texture = TextureObject::of_blocks(&blocks, Compression::Bc4, Sampler::default())?;
    let points = Buffer::from_slice(&rig.stream, &[[0.5f32, 0.5], [4.5, 0.5], [5.5, 0.5]])?;
    let mut output = Buffer::<f32>::new(&rig.context, 3)?;
    rig.launch("sample_object", 3, (&mut output, &points, &texture, 0f32))?;
    assert_eq!(rig.stream.read(&output)?, [0.0, 1.0, 0.0]);
    assert!(matches!(
        refusal(TextureObject::of_blocks(&blocks, Compression::Bc7, Sampler::default())),
        ErrorKind::Invalid(_)
    ));

    let chain = MipmappedArray::<[u32; 2]>::new(&rig.context, ArrayShape::plane(2, 2), 2)?;
    rig.stream.copy(&[black; 4], &mut chain.level(0)?)?;
    rig.stream.copy(&[white_then_black], &mut chain.level(1)?)?;
    let sampler = Sampler::default().normalized().mipmaps(Filter::Point, 0.0, 1.0);
    let texture = TextureObject::of_mipmapped_blocks(&chain, Compression::Bc4, sampler)?;
    rig.launch("sample_object", 1, (&mut output, &points, &texture, 1f32))?;
    assert_eq!(rig.stream.read(output.slice(..1))?, [1.0]);
    Ok(())
}
