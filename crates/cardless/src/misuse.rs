//! Misuses that do not compile. Each is a variation on this program, which does.
//!
//! ```
//! # use cardless::*;
//! #[deny(unused_must_use)]
//! fn f(stream: &Stream, kernel: &Kernel, texture: &TextureReference, graph: &mut GraphBuilder) -> Result<()> {
//!     let (a, mut b) = (Buffer::<f32>::new(stream.context(), 4)?, Buffer::<f32>::new(stream.context(), 4)?);
//!     stream.copy(&a, &mut b)?;
//!     let _offset = texture.bind_buffer(&a)?;
//!     unsafe { stream.launch(kernel, LaunchConfig::new(1, 1), (&a, &mut b)) }?;
//!     let (node, mut scratch) = graph.allocate::<u8>(1, &[])?;
//!     let node = graph.fill(&mut scratch, 0, &[node])?;
//!     graph.free(scratch, &[node]).map(drop)
//! }
//! ```

macro_rules! misuses {
    ($($name:ident $(: $code:literal)? { $($body:tt)* })*) => {$(
        #[doc = concat!("```compile_fail", $(",", $code)?)]
        /// use cardless::*;
        /// #[deny(unused_must_use)]
        /// fn f(stream: &Stream, kernel: &Kernel, texture: &TextureReference, graph: &mut GraphBuilder) -> Result<()> {
        ///     let (a, mut b) = (Buffer::<f32>::new(stream.context(), 4)?, Buffer::<f32>::new(stream.context(), 4)?);
        #[doc = stringify!($($body)*)]
        ///     Ok(())
        /// }
        /// ```
        mod $name {}
    )*};
}

misuses! {
    dropping_the_byte_offset { texture.bind_buffer(&a)?; }
    launching_without_unsafe: "E0133" { stream.launch(kernel, LaunchConfig::new(1, 1), (&a, &mut b))?; }
    loading_a_binary_without_unsafe: "E0133" { Module::load_binary(stream.context(), &[])?; }
    passing_a_host_reference_to_a_kernel: "E0277" { unsafe { stream.launch(kernel, LaunchConfig::new(1, 1), (&1.0f32,)) }?; }
    passing_one_buffer_to_read_and_to_write: "E0502" { unsafe { stream.launch(kernel, LaunchConfig::new(1, 1), (&b, &mut b)) }?; }
    copying_between_element_types: "E0277" { stream.copy(&a, &mut [0u32; 4])?; }
    copying_into_a_shared_buffer: "E0277" { stream.copy(&a, &b)?; }
    copying_onto_itself: "E0502" { stream.copy(b.slice(..2), b.slice_mut(1..3))?; }
    freeing_under_a_view: "E0505" { let view = a.slice(..); drop(a); stream.read(view)?; }
    a_buffer_of_pointers_to_the_host: "E0599" { Buffer::<String>::new(stream.context(), 1)?; }
    a_texel_of_three_channels: "E0599" { Array::<[f32; 3]>::new(stream.context(), ArrayShape::line(1))?; }
    a_texture_of_doubles: "E0277" { let _ = texture.bind_buffer(&Buffer::<f64>::new(stream.context(), 1)?)?; }
    copying_into_pinned_memory_that_is_lent: "E0502" {
        let mut pinned = PinnedBuffer::zeroed(stream.context(), 4)?;
        let lent = pinned.read()?;
        stream.copy(&a, &mut pinned)?;
        drop(lent);
    }
    using_graph_memory_after_its_free: "E0382" {
        let (node, mut scratch) = graph.allocate::<u8>(1, &[])?;
        let node = graph.free(scratch, &[node])?;
        graph.fill(&mut scratch, 0, &[node])?;
    }
    freeing_graph_memory_twice: "E0382" {
        let (node, scratch) = graph.allocate::<u8>(1, &[])?;
        graph.free(scratch, &[node])?;
        graph.free(scratch, &[node])?;
    }
    launching_a_graph_under_its_result: "E0502" {
        let (_, result) = graph.allocate::<u8>(1, &[])?;
        let mut built = GraphBuilder::new(stream.context())?.build()?;
        let view = built.result(&result)?;
        stream.launch_graph(&mut built)?;
        stream.read(view)?;
    }
}
