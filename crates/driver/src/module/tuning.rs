//! A kernel's attributes: those that its code decides, and those that a program can set.

use cardless_abi::*;
use cardless_ptx::{Program, VariableKind};

use super::Code;
use super::registers::FEW_REGISTERS;
use crate::device::{ClusterRules, Multiprocessor, Resources, capability, limits};
use crate::{Error, Result, require};

/// The attributes that have been set.
#[derive(Clone, Copy, Default)]
pub(super) struct Tuning {
    max_dynamic_shared: Option<u32>,
    carveout: Option<i32>,
    cluster: [Option<u32>; 3],
    large_clusters: Option<bool>,
    cluster_policy: Option<i32>,
}

impl Tuning {
    /// What is set here, and otherwise what is set in `inherited`.
    pub(super) fn or(self, inherited: Self) -> Self {
        Self {
            max_dynamic_shared: self.max_dynamic_shared.or(inherited.max_dynamic_shared),
            carveout: self.carveout.or(inherited.carveout),
            cluster: std::array::from_fn(|axis| self.cluster[axis].or(inherited.cluster[axis])),
            large_clusters: self.large_clusters.or(inherited.large_clusters),
            cluster_policy: self.cluster_policy.or(inherited.cluster_policy),
        }
    }

    /// With [`FEW_REGISTERS`], since the true count may be slow to find.
    pub(super) fn resources(&self, program: &Program, index: usize) -> Resources {
        let declared = &program.kernels()[index].tuning;
        let static_shared = program.footprint(index).shared_bytes;
        let bound = declared.max_threads.map_or(u32::MAX, |shape| shape.into_iter().fold(1, u32::saturating_mul));
        Resources {
            max_threads: bound.min(limits::THREADS_PER_BLOCK),
            registers: FEW_REGISTERS,
            required_block: declared.required_threads,
            clusters: ClusterRules {
                required: declared.required_cluster.unwrap_or(self.cluster.map(Option::unwrap_or_default)),
                must_be_given: declared.needs_cluster,
                most_blocks: declared.max_cluster_blocks,
                is_non_portable: self.large_clusters.unwrap_or(false),
                grid_counts_clusters: declared.grid_counts_clusters,
            },
            static_shared,
            max_dynamic_shared: self
                .max_dynamic_shared
                .unwrap_or(limits::SHARED_PER_BLOCK.saturating_sub(static_shared)),
        }
    }

    pub(super) fn get(&self, code: &Code, index: usize, attribute: CUfunction_attribute) -> Result<i32> {
        let program = code.program();
        let (info, resources) = (&program.kernels()[index], self.resources(program, index));
        let cluster = resources.clusters.required;
        let constants = program.variables().iter().filter(|variable| variable.kind == VariableKind::Constant);
        let value = match attribute {
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => {
                Resources { registers: code.registers(index), ..resources }.largest_block()
            }
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => resources.static_shared,
            CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => constants.map(|variable| variable.bytes as u32).sum(),
            CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => program.footprint(index).local_bytes,
            CU_FUNC_ATTRIBUTE_NUM_REGS => code.registers(index),
            CU_FUNC_ATTRIBUTE_PTX_VERSION => info.header.sm,
            CU_FUNC_ATTRIBUTE_BINARY_VERSION => capability(),
            CU_FUNC_ATTRIBUTE_CACHE_MODE_CA => 0,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => resources.max_dynamic_shared,
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => return Ok(self.carveout.unwrap_or(-1)),
            CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET => resources.clusters.must_be_given.into(),
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH => cluster[0],
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT => cluster[1],
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH => cluster[2],
            CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED => resources.clusters.is_non_portable.into(),
            CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE => return Ok(self.cluster_policy.unwrap_or(0)),
            _ => return Err(Error::invalid_value(format!("{} is no attribute of a function", attribute.0))),
        };
        Ok(value as i32)
    }

    pub(super) fn set(
        &mut self,
        program: &Program,
        index: usize,
        attribute: CUfunction_attribute,
        value: i32,
    ) -> Result<()> {
        let within = |least: i32, most: i32| {
            require!((least..=most).contains(&value), "{attribute:?} must be from {least} to {most}, not {value}");
            Ok(value)
        };
        match attribute {
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                let room = Multiprocessor::get().shared_per_block.saturating_sub(program.footprint(index).shared_bytes);
                self.max_dynamic_shared = Some(within(0, room as i32)? as u32);
            }
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => self.carveout = Some(within(-1, 100)?),
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH
            | CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT
            | CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH => {
                if program.kernels()[index].tuning.required_cluster.is_some() {
                    return Err(Error::new(CUDA_ERROR_NOT_PERMITTED, "the kernel's code fixes its cluster's shape"));
                }
                let axis = (attribute.0 - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH.0) as usize;
                self.cluster[axis] = Some(within(0, i32::MAX)? as u32);
            }
            CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED => self.large_clusters = Some(value != 0),
            CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE => self.cluster_policy = Some(within(0, 2)?),
            // CUDA 13.2's mode of shared memory. Triton tries it for every large kernel, and does without it.
            CUfunction_attribute(17) => {
                return Err(Error::invalid_value("attribute 17 needs a later driver").reported());
            }
            _ => return Err(Error::invalid_value(format!("{attribute:?} cannot be set"))),
        }
        Ok(())
    }
}
