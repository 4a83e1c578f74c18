//! cuFFT: plans of one, two and three dimensions, in every layout and precision. None needs a work area.

mod plan;
mod transform;

use std::sync::Arc;

use cardless_library::*;
use plan::{Kind, Shape};
use transform::Lines;

const VERSION: Version = Version([12, 5, 0]);
const INVALID_TYPE: Class = Class::Status(3);
const INVALID_SIZE: Class = Class::Status(8);

pub static CUFFT: Library = Library {
    name: "cuFFT",
    prefix: "cufft",
    rows: include_str!("../../tables/cufft.txt"),
    entries: &[ENTRIES],
    statuses: Statuses {
        invalid_value: 4,
        bad_handle: 1,
        not_supported: 16,
        execution_failed: 6,
        internal: 5,
        names: &[
            (1, c"CUFFT_INVALID_PLAN"),
            (3, c"CUFFT_INVALID_TYPE"),
            (4, c"CUFFT_INVALID_VALUE"),
            (5, c"CUFFT_INTERNAL_ERROR"),
            (6, c"CUFFT_EXEC_FAILED"),
            (8, c"CUFFT_INVALID_SIZE"),
            (16, c"CUFFT_NOT_SUPPORTED"),
        ],
    },
    synonyms: &[
        ("plan", "handle"),
        ("which", "type"),
        ("input", "idata"),
        ("output", "odata"),
        ("workSize", "workArea"),
    ],
    unused: "autoAllocate policy",
    advice: "callbacks, and plans over several devices, are not implemented",
};

#[derive(Clone, Default)]
struct Plan {
    stream: Stream,
    made: Option<Arc<(Shape, Lines)>>,
}

impl Object for Plan {
    const NAME: &str = "a plan";
}

fn make(shape: Shape) -> Option<Arc<(Shape, Lines)>> {
    let lines = Lines::new(&shape);
    Some(Arc::new((shape, lines)))
}

entries!(
    #[serves("Create")]
    fn create(plan: Host) -> Result {
        driver::ensure_context()?;
        Handle::create(plan, Plan::default())
    }

    #[serves("Destroy")]
    fn destroy(plan: Handle<Plan>) -> Result {
        plan.destroy()
    }

    #[serves("Plan{1d,2d,3d,Many}")]
    fn create_and_make(plan: Host, shape: Shape) -> Result {
        driver::ensure_context()?;
        Handle::create(plan, Plan { made: make(shape), ..Plan::default() })
    }

    #[serves("MakePlan{1d,2d,3d,Many,Many64} XtMakePlanMany")]
    fn make_plan(plan: Handle<Plan>, shape: Shape, work_size: Host) -> Result {
        ensure!(plan.lock().made.is_none(), else Class::BadHandle, "the plan has been made already");
        work_size.given().map_or(Ok(()), |size| size.set_integer(0))?;
        plan.change(|plan| plan.made = make(shape))
    }

    #[serves("Estimate{1d,2d,3d,Many} GetSize{1d,2d,3d,Many,Many64} XtGetSizeMany")]
    fn estimate(_plan: Option<Handle<Plan>>, _shape: Shape, work_size: Host) -> Result {
        work_size.set_integer(0)
    }

    #[serves("GetSize")]
    fn get_size(_plan: Handle<Plan>, work_size: Host) -> Result {
        work_size.set_integer(0)
    }

    #[serves("Set{AutoAllocation,WorkArea} XtSetWorkAreaPolicy")]
    fn set_work_area(_plan: Handle<Plan>, _work_size: Option<Word>) -> Result {
        Ok(())
    }

    #[serves("SetStream")]
    fn set_stream(plan: Handle<Plan>, stream: Stream) -> Result {
        plan.change(|plan| plan.stream = stream)
    }

    #[serves("Exec{C2C,C2R,R2C,Z2Z,Z2D,D2Z} XtExec")]
    fn execute(
        function: &'static Function,
        plan: Handle<Plan>,
        input: Pointer,
        output: Pointer,
        direction: Option<i64>,
    ) -> Result {
        let Plan { stream, made } = plan.get();
        let made = made.ok_or_else(|| Error::new(Class::BadHandle, "the plan has not been made"))?;
        let shape = &made.0;
        for (side, Pointer { address, element, name, .. }) in [input, output].into_iter().enumerate() {
            let (planned, alignment) = (shape.element(side), shape.complex().bytes());
            ensure!(element.is_none_or(|element| element == planned), else Class::Driver(0), "the plan's {name} is {planned}");
            ensure!(address != 0, "{name} is null");
            ensure!(address.is_multiple_of(alignment as u64), "{name} is not aligned to {alignment} bytes");
        }
        let is_inverse = match (shape.kind, direction) {
            (Kind::Complex, Some(direction @ (-1 | 1))) => direction == 1,
            (Kind::Complex, _) => return Err(Error::invalid("direction must be CUFFT_FORWARD or CUFFT_INVERSE")),
            (kind, _) => kind == Kind::ToReal,
        };
        let is_in_place = input.address == output.address;
        let mut sides = [shape.planes(0, input, is_in_place)?, shape.planes(1, output, is_in_place)?];
        Shape::split_alike(&mut sides);
        Queue { function, stream }.launch(move |task| made.1.run(task, &made.0, &sides, is_inverse))
    }

    #[serves("GetVersion")]
    fn get_version(version: Host) -> Result {
        version.set_integer(VERSION.number(1000) as i64)
    }

    #[serves("GetProperty")]
    fn get_property(which: Integer, value: Host) -> Result {
        VERSION.property(which, value)
    }
);
