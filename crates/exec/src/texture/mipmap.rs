//! From a level of detail to the levels that a fetch reads.

use super::{Filter, Sampler};

/// A level of detail, in 256ths of a level.
pub(super) type Lod = i32;

pub(super) const LEVEL: Lod = 256;

/// Toward zero; a NaN is 0.
pub(super) fn quantize(level: f32) -> Lod {
    (level.clamp(-1024.0, 1024.0) * LEVEL as f32) as Lod
}

/// The anisotropies that the card has; it takes the greatest that is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Anisotropy {
    ratio: u32,
    /// The ratio's logarithm.
    pub(super) levels: Lod,
    /// Between two levels the blend starts at this fraction, and is steeper by so many quarters.
    blend: (Lod, Lod),
}

impl Anisotropy {
    const ALL: [Self; 8] = [
        Self { ratio: 1, levels: 0, blend: (0, 4) },
        Self { ratio: 2, levels: 256, blend: (42, 6) },
        Self { ratio: 4, levels: 512, blend: (54, 7) },
        Self { ratio: 6, levels: 656, blend: (54, 7) },
        Self { ratio: 8, levels: 768, blend: (64, 8) },
        Self { ratio: 10, levels: 848, blend: (64, 8) },
        Self { ratio: 12, levels: 912, blend: (64, 8) },
        Self { ratio: 16, levels: 1024, blend: (64, 8) },
    ];

    pub(super) fn of(sampler: &Sampler) -> Self {
        Self::ALL[Self::ALL[1..].partition_point(|anisotropy| anisotropy.ratio <= sampler.max_anisotropy)]
    }
}

/// The numbers by which a sampler adjusts a level of detail.
#[derive(Clone, Copy, Debug)]
pub(super) struct LevelRules {
    pub(super) bias: Lod,
    /// Where the blend between two levels starts, and its slope in quarters.
    pub(super) blend: (Lod, Lod),
    /// Within the levels that exist, and in order.
    pub(super) range: [Lod; 2],
}

impl LevelRules {
    pub(super) fn new(sampler: &Sampler, levels: usize) -> Self {
        let [least, greatest] = sampler.level_clamp.map(|level| quantize(level).clamp(0, (levels as Lod - 1) * LEVEL));
        Self {
            bias: quantize(sampler.level_bias).clamp(-15 * LEVEL, 15 * LEVEL),
            blend: if sampler.full_trilinear { Anisotropy::ALL[0] } else { Anisotropy::of(sampler) }.blend,
            range: [least, greatest.max(least)],
        }
    }

    /// The final level for one that an instruction gave.
    pub(super) fn adjust(&self, lod: Lod) -> Lod {
        let (lod, (start, quarters)) = (lod + self.bias, self.blend);
        let fraction = lod.rem_euclid(LEVEL);
        let sharpened = lod - fraction + (((fraction - start) * quarters) >> 2).clamp(0, LEVEL);
        sharpened.clamp(self.range[0], self.range[1])
    }
}

/// Each level to read, with its share of 256, and how much coarser it is than the level of detail.
pub(super) fn shares(lod: Lod, filter: Filter) -> impl Iterator<Item = (usize, u32, Lod)> {
    let lod = if filter == Filter::Point { (lod + LEVEL / 2) & -LEVEL } else { lod };
    let (level, fraction) = ((lod / LEVEL) as usize, lod % LEVEL);
    let both = [(level, (LEVEL - fraction) as u32, -fraction), (level + 1, fraction as u32, LEVEL - fraction)];
    both.into_iter().filter(|&(_, share, _)| share > 0)
}
