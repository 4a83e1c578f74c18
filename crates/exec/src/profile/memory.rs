//! What one warp's request costs an H100. `suites/profile` has the counts on the card that these rules come from.

use cardless_ptx::ir::{Space, WARP_SIZE, window};
use cardless_report::profile::{Line, Request};

use crate::Operation;
use crate::lanes::{LaneMask, Lanes};

const SECTOR_BYTES: u64 = 32;
/// Of all 32 banks, and of a cache line.
pub(super) const ROW_BYTES: u64 = 128;

#[inline(always)]
pub(super) fn space_of(generic: u64) -> Space {
    window::in_cluster(generic).map_or(Space::of_generic(generic).0, |_| Space::Shared)
}

/// Adds to `line` a request that was made so many `times`. The addresses are generic.
#[inline(always)]
pub(super) fn count(line: &mut Line, operation: Operation, bytes: u32, lanes: LaneMask, addresses: &Lanes, times: u64) {
    let (counts, is_store, mut rest) = (&mut line.counts, operation == Operation::Write, lanes);
    while !rest.is_empty() {
        let space = space_of(addresses[rest.first()]);
        let lanes = rest & LaneMask::where_true(|lane| space_of(addresses[lane]) == space);
        rest -= lanes;
        let (worst, excess) = match space {
            _ if operation == Operation::Atomic => {
                counts.atomic_requests += times;
                counts.atomic_collisions += times * u64::from(lanes.0.count_ones() - distinct_count(lanes, addresses));
                continue;
            }
            Space::Parameter => continue,
            Space::Local => {
                *if is_store { &mut counts.local_store_bytes } else { &mut counts.local_load_bytes } +=
                    times * u64::from(lanes.0.count_ones() * bytes);
                continue;
            }
            Space::Shared => {
                let (wavefronts, phases) = wavefronts(is_store, bytes, lanes, addresses);
                let totals = match is_store {
                    true => [
                        &mut counts.shared_store_requests,
                        &mut counts.shared_store_wavefronts,
                        &mut counts.shared_store_conflicts,
                    ],
                    false => [
                        &mut counts.shared_load_requests,
                        &mut counts.shared_load_wavefronts,
                        &mut counts.shared_load_conflicts,
                    ],
                };
                totals
                    .into_iter()
                    .zip([1, wavefronts, wavefronts - phases])
                    .for_each(|(total, each)| *total += times * u64::from(each));
                (&mut line.worst_shared, wavefronts - phases)
            }
            Space::Global | Space::Generic => {
                let sectors = distinct_count(lanes, &addresses.map(|address| address / SECTOR_BYTES));
                let elements = if sectors == lanes.0.count_ones() { sectors } else { distinct_count(lanes, addresses) };
                let ideal = (elements * bytes).div_ceil(SECTOR_BYTES as u32).min(sectors);
                let totals = match is_store {
                    true => [
                        &mut counts.global_store_requests,
                        &mut counts.global_store_sectors,
                        &mut counts.global_store_ideal_sectors,
                    ],
                    false => [
                        &mut counts.global_load_requests,
                        &mut counts.global_load_sectors,
                        &mut counts.global_load_ideal_sectors,
                    ],
                };
                totals.into_iter().zip([1, sectors, ideal]).for_each(|(total, each)| *total += times * u64::from(each));
                (&mut line.worst_global, sectors - ideal)
            }
        };
        if excess > 0 && worst.as_ref().is_none_or(|worst| worst.excess <= excess) {
            let start = lanes.into_iter().map(|lane| addresses[lane]).min().unwrap_or(0) / ROW_BYTES * ROW_BYTES;
            let offsets: [_; WARP_SIZE] =
                std::array::from_fn(|lane| lanes.contains(lane).then(|| addresses[lane] - start));
            let is_worse = |it: &Request| {
                (it.excess, it.is_store, it.bytes, &it.offsets[..]) < (excess, is_store, bytes, &offsets[..])
            };
            if worst.as_ref().is_none_or(is_worse) {
                *worst = Some(Request { excess, is_store, bytes, offsets: offsets.into() });
            }
        }
    }
}

/// Gives the wavefronts, and the phases that they fall in.
///
/// Each phase serves as many lanes as fill the banks, with one wavefront for each word that its busiest bank holds. A
/// load serves twice as many if every lane agrees with its neighbour, or every lane with the next but one.
fn wavefronts(is_store: bool, bytes: u32, lanes: LaneMask, addresses: &Lanes) -> (u32, u32) {
    let width = u64::from(bytes.clamp(4, ROW_BYTES as u32));
    let agree = |flip: usize| {
        lanes.into_iter().all(|lane| !lanes.contains(lane ^ flip) || addresses[lane] == addresses[lane ^ flip])
    };
    let each = ((ROW_BYTES / width) as u32) << u32::from(!is_store && width > 4 && (agree(1) || agree(2)));
    let phases = (0..WARP_SIZE as u32)
        .step_by(each as usize)
        .map(|first| lanes & LaneMask(LaneMask::first_few(each).0 << first));
    phases.filter(|lanes| !lanes.is_empty()).fold((0, 0), |(wavefronts, phases), lanes| {
        let mut banks = [0u8; WARP_SIZE];
        distinct(
            lanes,
            |lane| addresses[lane] >> width.ilog2(),
            |element| banks[(element & (ROW_BYTES / width - 1)) as usize] += 1,
        );
        (wavefronts + u32::from(banks.into_iter().max().unwrap_or(0)), phases + 1)
    })
}

#[inline(always)]
fn distinct_count(lanes: LaneMask, keys: &Lanes) -> u32 {
    let (mut last, mut count) = (keys[lanes.first()], 1);
    // Keys mostly ascend.
    for lane in lanes {
        if keys[lane] < last {
            return distinct(lanes, |lane| keys[lane], |_| {});
        }
        (last, count) = (keys[lane], count + u32::from(keys[lane] != last));
    }
    count
}

/// Counts the different keys of the lanes, and calls `visit` with each.
#[inline(always)]
fn distinct(lanes: LaneMask, key: impl Fn(usize) -> u64, mut visit: impl FnMut(u64)) -> u32 {
    let (mut table, mut taken) = ([0; 64], 0u64);
    for key in lanes.into_iter().map(key) {
        let mut slot = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58) as usize;
        while taken >> slot & 1 != 0 && table[slot] != key {
            slot = (slot + 1) % 64;
        }
        if taken >> slot & 1 == 0 {
            (table[slot], taken) = (key, taken | 1 << slot);
            visit(key);
        }
    }
    taken.count_ones()
}

#[cfg(test)]
mod tests {
    use cardless_report::Place;

    use super::*;

    #[test]
    fn requests_cost_what_the_card_counted() {
        let recording = include_str!("../../../../suites/profile/requests.h100.txt");
        for case in recording.lines().filter(|line| !line.starts_with('#')) {
            let numbers = |field| case.split(" : ").nth(field).unwrap().split(' ').map(|it| it.parse().ok()).collect();
            let [bytes, elements, expected]: [Vec<Option<u64>>; 3] = [0, 1, 2].map(numbers);
            let (bytes, lanes) = (bytes[0].unwrap(), LaneMask::where_true(|lane| elements[lane].is_some()));
            let mut line =
                Line::new(Place { file: String::new(), line: 0, text: None, ptx_line: 0, ptx_text: String::new() });
            for (operation, start) in
                [Operation::Read, Operation::Write].into_iter().flat_map(|it| [(it, 0), (it, window::SHARED)])
            {
                let addresses = std::array::from_fn(|lane| start + elements[lane].unwrap_or(0) * bytes);
                count(&mut line, operation, bytes as u32, lanes, &addresses, 1);
            }
            let it = line.counts;
            let found = [
                it.global_load_sectors,
                it.global_store_sectors,
                it.shared_load_wavefronts,
                it.shared_store_wavefronts,
            ];
            assert_eq!(found.map(Some), expected[..], "{case}");
        }
    }
}
