//! The expected numbers are those of the host generators of NVIDIA's cuRAND 10.4, and for normal variates the card's.

use crate::engine::{Mrg32k3a, Xorwow};
use crate::pseudo::{MRG_THREADS, Threads, XORWOW_THREADS, sequences};
use crate::sobol;
use crate::variate::{Distribution, Request};

const SEED: u64 = 7;
const OFFSET: u64 = (1 << 33) + 4094;
const BITS: Request = Request { distribution: Distribution::Bits, is_wide: false };

/// Three integers, four normal variates that take `turns` and are dropped, and then three doubles.
fn calls_in_a_row(mut threads: Threads, turns: u64) -> Vec<u64> {
    let normal = Distribution::Normal { mean: 0.0, deviation: 1.0, is_logarithmic: false };
    let (doubles, mut outputs) = (Request { distribution: Distribution::Uniform, is_wide: true }, Vec::new());
    threads.generate(BITS, OFFSET, 3, &mut |output| outputs.push(output));
    threads.generate(Request { distribution: normal, is_wide: false }, OFFSET + 3, 4, &mut |_| {});
    threads.generate(doubles, OFFSET + 3 + turns, 3, &mut |output| outputs.push(output));
    outputs
}

#[test]
fn xorwow_has_curands_order() {
    let expected = [3706335980, 2745039370, 801985051, 0x3fe424a71c18bde0, 0x3fe1c03dd4af867e, 0x3fe8549443a3af0e];
    assert_eq!(calls_in_a_row(Threads::Xorwow(sequences::<Xorwow>(SEED, OFFSET, XORWOW_THREADS)), 2), expected);
}

#[test]
fn mrg32k3a_has_curands_order() {
    let expected = [1871818333, 3206220061, 480174908, 0x3fe2f98b9cbdbafb, 0x3fc70a761b4f8a6d, 0x3fcd452e92e57b07];
    assert_eq!(calls_in_a_row(Threads::Mrg(sequences::<Mrg32k3a>(SEED, OFFSET, MRG_THREADS)), 2), expected);
}

#[test]
fn philox_has_curands_order() {
    let expected = [2011066833, 1357413889, 3330867532, 0x3fed4274bd33da50, 0x3fede10dc03a196a, 0x3f9b0ebd57b0a4f0];
    assert_eq!(calls_in_a_row(Threads::philox(SEED, OFFSET), 4), expected);
}

#[test]
fn normal_variates_have_the_cards_bits() {
    for (is_logarithmic, expected) in [
        (false, [0x4053bd88, 0x3fa3c211, 0x3e95979a, 0xc0198e83]),
        (true, [0x41dabd7c, 0x406609a3, 0x3fab6f4a, 0x3db9ea89]),
    ] {
        let distribution = Distribution::Normal { mean: 0.3, deviation: 1.7, is_logarithmic };
        let (mut threads, mut outputs) = (Threads::Xorwow(sequences::<Xorwow>(77, 0, XORWOW_THREADS)), Vec::new());
        threads.generate(Request { distribution, is_wide: false }, 0, 4, &mut |output| outputs.push(output));
        assert_eq!(outputs, expected);
    }
}

#[test]
fn sobol_has_every_dimension() {
    let mut point = Vec::new();
    sobol::generate(BITS, false, sobol::MAX_DIMENSIONS, 0x5a5a_5a5a, 1, &mut |output| point.push(output));
    assert_eq!([0, 1, 999, 19_999].map(|dimension| point[dimension]), [4008636142, 14, 1720392306, 3730994378]);
}
