//! Launching a kernel, after checking its arguments.

use std::fmt;
use std::ptr::null_mut;
use std::sync::Arc;

use crate::resource::Resource;
use crate::sys::*;
use crate::texture::Bindings;
use crate::usage::Access;
use crate::{Arguments, Context, ErrorKind, Extent, Kernel, Parameter, Result, Stream};

/// How many threads a launch has, and what they share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchConfig {
    /// The number of blocks.
    pub grid: Extent,
    /// The number of threads in a block.
    pub block: Extent,
    /// The bytes of dynamic shared memory for each block.
    pub shared_bytes: usize,
    /// Whether all blocks run at once, so that the whole grid can synchronise.
    pub is_cooperative: bool,
    /// The number of blocks in a cluster, unless that is left to the kernel.
    pub cluster: Option<Extent>,
}

impl LaunchConfig {
    /// `grid` blocks of `block` threads.
    #[inline]
    pub fn new(grid: impl Into<Extent>, block: impl Into<Extent>) -> Self {
        Self { grid: grid.into(), block: block.into(), shared_bytes: 0, is_cooperative: false, cluster: None }
    }

    /// Enough blocks of `block` threads to have a thread for each of `elements`, and at least one.
    #[inline]
    pub fn covering(elements: impl Into<Extent>, block: impl Into<Extent>) -> Self {
        let (all, block) = (elements.into(), block.into());
        let blocks = |elements: usize, threads: usize| elements.div_ceil(threads.max(1)).max(1);
        Self::new(
            (blocks(all.width, block.width), blocks(all.height, block.height), blocks(all.depth, block.depth)),
            block,
        )
    }

    /// Gives each block `bytes` of dynamic shared memory.
    #[must_use]
    pub fn shared_bytes(self, bytes: usize) -> Self {
        Self { shared_bytes: bytes, ..self }
    }

    /// Makes the launch cooperative.
    #[must_use]
    pub fn cooperative(self) -> Self {
        Self { is_cooperative: true, ..self }
    }

    /// Runs the blocks in clusters of `blocks`, which can reach each other's shared memory. They must divide the grid.
    #[must_use]
    pub fn cluster(self, blocks: impl Into<Extent>) -> Self {
        Self { cluster: Some(blocks.into()), ..self }
    }

    /// What the driver is told beside the sizes.
    pub(crate) fn attributes(&self) -> impl Iterator<Item = CUlaunchAttribute> {
        let (attribute, value) = (CUlaunchAttribute::default(), CUlaunchAttributeValue::default());
        let cooperative = attribute.id(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).value(value.cooperative(1));
        let cluster = self.cluster.map(narrow).map(|[x, y, z]| {
            let size = CUlaunchAttributeValue_clusterDim { x, y, z };
            attribute.id(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).value(value.clusterDim(size))
        });
        self.is_cooperative.then_some(cooperative).into_iter().chain(cluster)
    }

    fn with_attributes<R>(&self, run: impl FnOnce(CUlaunchConfig<'_>) -> R) -> R {
        let ([x, y, z], [width, height, depth]) = (narrow(self.grid), narrow(self.block));
        let sizes = CUlaunchConfig::default().gridDimX(x).gridDimY(y).gridDimZ(z);
        let sizes = sizes.blockDimX(width).blockDimY(height).blockDimZ(depth);
        run(sizes.sharedMemBytes(narrow(self.shared_bytes.into())[0]).attrs(&mut self.attributes().collect::<Vec<_>>()))
    }
}

/// A size that does not fit becomes one that the driver refuses.
#[inline]
fn narrow(Extent { width, height, depth }: Extent) -> [u32; 3] {
    [width, height, depth].map(|size| size.try_into().unwrap_or(u32::MAX))
}

impl fmt::Display for LaunchConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} blocks of {} threads with {} shared bytes", self.grid, self.block, self.shared_bytes)?;
        self.cluster.map_or(Ok(()), |cluster| write!(f, ", in clusters of {cluster}"))
    }
}

impl Kernel {
    /// How many clusters of such a launch fit on the device at once.
    pub fn cluster_occupancy(&self, config: LaunchConfig) -> Result<usize> {
        let driver = self.context().enter()?;
        let ask =
            |raw: CUlaunchConfig<'_>| query!(driver, cuOccupancyMaxActiveClusters(_, self.as_raw(), &raw), "{config}");
        config.with_attributes(ask).map(|clusters| clusters as usize)
    }

    /// Checks a launch in `context`, tells `uses` of all that it touches, and describes it to the driver.
    ///
    /// The references keep their bindings while the second result lives.
    #[inline]
    pub(crate) fn prepare<'a>(
        &'a self,
        context: &Context,
        config: &LaunchConfig,
        parameters: &'a [Parameter<'_>],
        pointers: &'a mut [*mut c_void],
        mut uses: impl FnMut(&Arc<Resource>, Access) -> Result<()>,
    ) -> Result<(CUDA_KERNEL_NODE_PARAMS_v1<'a>, Bindings<'a>)> {
        context.must_own("the kernel", self.context(), "launch")?;
        self.check(parameters)?;
        uses(&self.module.resource, Access::Read)?;
        for (pointer, parameter) in pointers.iter_mut().zip(parameters) {
            *pointer = parameter.bytes().as_ptr().cast_mut().cast();
            if let Some((resource, access)) = parameter.uses {
                uses(resource, access)?;
            }
        }
        let bindings = self.module.references.hold(uses)?;
        let ([x, y, z], [width, height, depth]) = (narrow(config.grid), narrow(config.block));
        let launch = CUDA_KERNEL_NODE_PARAMS_v1::default().func(self.as_raw()).gridDimX(x).gridDimY(y).gridDimZ(z);
        let launch = launch.blockDimX(width).blockDimY(height).blockDimZ(depth);
        let launch = launch.sharedMemBytes(narrow(config.shared_bytes.into())[0]);
        Ok((if pointers.is_empty() { launch } else { launch.kernelParams(pointers) }, bindings))
    }

    #[inline]
    fn check(&self, parameters: &[Parameter<'_>]) -> Result<()> {
        let Some(sizes) = self.parameter_sizes() else { return Ok(()) };
        if sizes.len() != parameters.len() {
            let (expected, given) = (sizes.len(), parameters.len());
            return ErrorKind::ArgumentCount { kernel: self.name().into(), expected, given }.fail("launch");
        }
        for (index, (&expected, parameter)) in sizes.iter().zip(parameters).enumerate() {
            let given = parameter.bytes().len();
            if given != expected {
                return ErrorKind::ArgumentSize { kernel: self.name().into(), index, expected, given }.fail("launch");
            }
        }
        Ok(())
    }
}

impl Stream {
    /// Queues a kernel. The number and sizes of the arguments are checked against its parameters.
    ///
    /// # Safety
    ///
    /// The kernel must take each argument as the type that it has, stay inside the memory that it is given, and write
    /// only through what is passed as `&mut` or as a surface. So must any kernel that it launches.
    #[inline]
    pub unsafe fn launch(&self, kernel: &Kernel, config: LaunchConfig, arguments: impl Arguments) -> Result<()> {
        // SAFETY: the caller vouches for the kernel.
        arguments.with(|parameters, pointers| unsafe { self.launch_parameters(kernel, &config, parameters, pointers) })
    }

    /// # Safety
    ///
    /// As for [`Self::launch`].
    unsafe fn launch_parameters(
        &self,
        kernel: &Kernel,
        config: &LaunchConfig,
        parameters: &[Parameter<'_>],
        pointers: &mut [*mut c_void],
    ) -> Result<()> {
        let admit = |resource: &Arc<Resource>, access| self.admit(resource, access, "launch");
        let (launch, _bindings) = kernel.prepare(self.context(), config, parameters, pointers, admit)?;
        let driver = self.context().enter()?;
        macro_rules! launch_by {
            ($function:ident $(, $extra:expr)?) => {
                // SAFETY: there is a pointer for each parameter, to as many bytes as it takes.
                unsafe {
                    call_raw!(
                        driver,
                        $function(
                            launch.func,
                            launch.gridDimX, launch.gridDimY, launch.gridDimZ,
                            launch.blockDimX, launch.blockDimY, launch.blockDimZ,
                            launch.sharedMemBytes, self.as_raw(), launch.kernelParams $(, $extra)?
                        ),
                        "`{}` on {config}",
                        kernel.name()
                    )
                }
            };
        }
        if config.cluster.is_some() {
            // SAFETY: as above.
            config.with_attributes(|raw| unsafe {
                let (raw, name) = (raw.hStream(self.as_raw()), kernel.name());
                call_raw!(
                    driver,
                    cuLaunchKernelEx(&raw, launch.func, launch.kernelParams, null_mut()),
                    "`{name}` on {config}"
                )
            })
        } else if config.is_cooperative {
            launch_by!(cuLaunchCooperativeKernel)
        } else {
            launch_by!(cuLaunchKernel, null_mut())
        }
    }
}
