//! Encodes tensor maps, and refuses those that the card's driver does. The address need not be mapped yet.

use cardless_abi::*;
use cardless_ptx::ir::Scalar;
use cardless_ptx::ir::tensor_map::TensorElement;
pub use cardless_ptx::ir::tensor_map::{MAX_RANK, TensorMap};

use crate::{Result, require};

const ALIGNMENT: u64 = 16;
const MOST_ELEMENTS: u64 = 1 << 32;
const STRIDE_LIMIT: u64 = 1 << 40;
const ADDRESS_LIMIT: u64 = 1 << 57;
const MOST_BOX_ELEMENTS: u32 = 256;
const MOST_PIXELS: u32 = 1024;
const MOST_BOX_BYTES: u64 = 228 << 10;
const LONGEST_STEP: u32 = 8;

/// What both kinds of map say of their tensor.
pub struct Tensor<'a> {
    pub data_type: CUtensorMapDataType,
    pub address: u64,
    /// One for each of at most [`MAX_RANK`] dimensions.
    pub sizes: &'a [u64],
    /// In bytes, from the second dimension on.
    pub strides: &'a [u64],
    pub element_strides: &'a [u32],
    pub interleave: CUtensorMapInterleave,
    pub swizzle: CUtensorMapSwizzle,
    pub promotion: CUtensorMapL2promotion,
    pub fill: CUtensorMapFloatOOBfill,
}

impl Tensor<'_> {
    /// A map whose copies move a box with these sizes.
    pub fn tiled(&self, box_sizes: &[u32]) -> Result<TensorMap> {
        let (mut map, element) = self.encode()?;
        for (last, &size) in map.box_lasts.iter_mut().zip(box_sizes) {
            require!(
                (1..=MOST_BOX_ELEMENTS).contains(&size),
                "a box has 1 to {MOST_BOX_ELEMENTS} elements a side, not {size}"
            );
            *last = size as u16 - 1;
        }
        let taken = box_sizes.iter().zip(self.element_strides).map(|(size, step)| u64::from(size / step));
        self.check_box(element, box_sizes[0], taken.product())?;
        Ok(map)
    }

    /// A map whose copies move some channels of a run of pixels. The corners bound the pixels of an image.
    pub fn im2col(&self, corners: [&[i32]; 2], channels: u32, pixels: u32) -> Result<TensorMap> {
        let (mut map, element) = self.encode()?;
        // The corners of all spatial dimensions share 16 bits.
        let reach = 1 << (16 / corners[0].len() - 1);
        for (axis, (&lower, &upper)) in corners[0].iter().zip(corners[1]).enumerate() {
            let fits = [lower, upper].iter().all(|corner| (-reach..reach).contains(corner));
            require!(fits, "the corners {lower} and {upper} must be from -{reach} to {}", reach - 1);
            let size = self.sizes[axis + usize::from(self.interleave == CU_TENSOR_MAP_INTERLEAVE_NONE)];
            require!(
                i64::from(lower - upper) < size as i64,
                "the corners {lower} and {upper} leave none of {size} pixels"
            );
            (map.corners[0][axis], map.corners[1][axis]) = (lower as i16, upper as i16);
        }
        require!(
            (1..=MOST_BOX_ELEMENTS).contains(&channels),
            "a copy takes 1 to {MOST_BOX_ELEMENTS} channels, not {channels}"
        );
        require!((1..=MOST_PIXELS).contains(&pixels), "a copy takes 1 to {MOST_PIXELS} pixels, not {pixels}");
        self.check_box(element, channels, u64::from(channels * pixels))?;
        (map.box_lasts[0], map.box_lasts[1], map.is_im2col) = (channels as u16 - 1, pixels as u16 - 1, 1);
        Ok(map)
    }

    fn encode(&self) -> Result<(TensorMap, TensorElement)> {
        let &Self { data_type, sizes, interleave, swizzle, promotion, fill, .. } = self;
        let element = element(data_type)?;
        require!(interleave.name().is_some(), "{interleave:?} is no interleave");
        require!(swizzle.0 <= CU_TENSOR_MAP_SWIZZLE_128B.0, "{swizzle:?} is no swizzle of this device");
        require!(promotion.name().is_some() && fill.name().is_some(), "{promotion:?} or {fill:?} has no meaning");
        let is_float = matches!(element.scalar(), Scalar::Float(_) | Scalar::FlushedFloat);
        require!(is_float || fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, "{data_type:?} has no NaN to fill with");
        let is_plain = interleave == CU_TENSOR_MAP_INTERLEAVE_NONE;
        require!(is_plain || sizes.len() >= 3, "an interleaved tensor has at least three dimensions");
        let mut map = TensorMap {
            last_dimension: sizes.len() as u8 - 1,
            element: element as u8,
            interleave: interleave.0 as u8,
            swizzle: swizzle.0 as u8,
            fills_with_nan: fill.0 as u8,
            ..TensorMap::default()
        };
        let alignment = if interleave == CU_TENSOR_MAP_INTERLEAVE_32B { 32 } else { ALIGNMENT };
        set_address(&mut map, self.address, alignment)?;
        for (axis, (&size, &step)) in sizes.iter().zip(self.element_strides).enumerate() {
            require!((1..=MOST_ELEMENTS).contains(&size), "dimension {axis} must have 1 to 2^32 elements, not {size}");
            require!((1..=LONGEST_STEP).contains(&step), "an element stride is 1 to {LONGEST_STEP}, not {step}");
            (map.last_indices[axis], map.skips[axis]) = ((size - 1) as u32, step as u8 - 1);
        }
        for (place, &stride) in map.strides.iter_mut().zip(self.strides) {
            let fits = stride < STRIDE_LIMIT && stride.is_multiple_of(alignment);
            require!(fits, "a stride must be a multiple of {alignment} bytes below 2^40, not {stride}");
            *place = stride;
        }
        Ok((map, element))
    }

    /// A box has rows of `width` elements, and `elements` in all.
    fn check_box(&self, element: TensorElement, width: u32, elements: u64) -> Result<()> {
        let size = element.scalar().bytes();
        let (row, all, span) = (width * u32::from(size), elements * u64::from(size), 16 << self.swizzle.0);
        require!(row.is_multiple_of(16), "the box has rows of {row} bytes, which is not a multiple of 16");
        let is_bounded = self.interleave == CU_TENSOR_MAP_INTERLEAVE_NONE && self.swizzle != CU_TENSOR_MAP_SWIZZLE_NONE;
        require!(!is_bounded || row <= span, "the box has rows of {row} bytes, more than the {span} that are swizzled");
        require!(all <= MOST_BOX_BYTES, "a box of {all} bytes is larger than shared memory");
        Ok(())
    }
}

pub fn replace_address(map: &mut TensorMap, address: u64) -> Result<()> {
    require!(address != 0, "the tensor's address is null");
    set_address(map, address, ALIGNMENT)
}

fn set_address(map: &mut TensorMap, address: u64, alignment: u64) -> Result<()> {
    let fits = address < ADDRESS_LIMIT && address.is_multiple_of(alignment);
    require!(fits, "a tensor's address must be aligned to {alignment} bytes and below 2^57, and {address:#x} is not");
    map.address = address;
    Ok(())
}

fn element(data_type: CUtensorMapDataType) -> Result<TensorElement> {
    use TensorElement::*;
    let in_order = [U8, U16, U32, S32, U64, S64, F16, F32, F64, BF16, FlushedF32, TF32, FlushedTF32];
    require!((data_type.0 as usize) < in_order.len(), "{data_type:?} is no type of this device's tensors");
    Ok(in_order[data_type.0 as usize])
}
