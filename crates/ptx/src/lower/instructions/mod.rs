//! Every instruction but those of floating-point, video and matrix arithmetic, which are in `numeric`.

mod async_copy;
mod atomic;
mod availability;
mod barrier;
mod bits;
mod call;
mod cluster;
mod compare;
mod control;
mod hints;
mod integer;
mod mbarrier;
mod memory;
mod moves;
mod multimem;
mod special;
mod surface;
mod tensor;
mod texture;
mod warp;

pub(crate) use call::service_wrapper;
pub(crate) use cluster::announce_exits;
pub(super) use compare::RELATIONS;
pub(super) use special::is_special_register;

use super::{Context, numeric};
use crate::error::Result;
use crate::syntax::Type::{self, B16, B32, B64, S16, S32, S64, U16, U32, U64};

const INTEGERS: &[Type] = &[U16, U32, U64, S16, S32, S64];
const WORD_INTEGERS: &[Type] = &[U32, U64, S32, S64];
const BITS: &[Type] = &[B16, B32, B64];

pub(super) fn lower(cx: &mut Context) -> Result<()> {
    availability::check_modifiers(cx)?;
    match cx.opcode() {
        "add" | "sub" | "mul" | "mad" | "div" | "abs" | "neg" | "min" | "max" | "redux" if names_a_float(cx) => {
            numeric::lower(cx)
        }
        "add" | "sub" | "addc" | "subc" => integer::add(cx),
        "mul" | "mad" | "madc" => integer::multiply(cx),
        "mul24" | "mad24" => integer::multiply_24(cx),
        "div" | "rem" => integer::divide(cx),
        "min" | "max" => integer::extreme(cx),
        "abs" | "neg" => integer::negate(cx),
        "sad" => integer::absolute_difference(cx),
        "dp4a" | "dp2a" => integer::dot_product(cx),

        "and" | "or" | "xor" => bits::logic(cx),
        "not" | "cnot" => bits::not(cx),
        "lop3" => bits::look_up(cx),
        "shl" | "shr" => bits::shift(cx),
        "shf" => bits::funnel_shift(cx),
        "popc" | "clz" | "brev" => bits::whole_word(cx),
        "bfind" => bits::find_highest(cx),
        "fns" => bits::find_nth(cx),
        "bfe" => bits::extract(cx),
        "bfi" => bits::insert(cx),
        "bmsk" => bits::mask(cx),
        "szext" => bits::extend(cx),
        "clmad" => bits::carryless_multiply(cx),
        "prmt" => bits::permute(cx),

        "setp" => compare::set_predicate(cx),
        "set" => compare::set(cx),
        "selp" => compare::select(cx),
        "slct" => compare::select_by_sign(cx),

        "mov" => moves::copy(cx),
        "cvta" => moves::convert_address(cx),
        "isspacep" => moves::is_in_space(cx),
        "mapa" => cluster::map_address(cx),
        "getctarank" => cluster::rank_of_address(cx),
        "st" | "red" if cx.has("async") => async_copy::store(cx),
        "ld" | "ldu" => memory::load(cx),
        "st" => memory::store(cx),
        "alloca" | "stacksave" | "stackrestore" => memory::stack(cx),
        "atom" | "red" => atomic::update(cx),
        "membar" | "fence" => atomic::fence(cx),
        "multimem" => multimem::lower(cx),
        "mbarrier" => mbarrier::lower(cx),
        "cp" => async_copy::lower(cx),
        "tensormap" => tensor::edit_map(cx),

        "bra" => control::branch(cx),
        "brx" => control::indexed_branch(cx),
        "ret" | "exit" => control::leave(cx),
        "trap" | "brkpt" => control::trap(cx),
        "nanosleep" => control::sleep(cx),
        "call" => call::lower(cx),

        "bar" | "barrier" => barrier::lower(cx),
        "activemask" => warp::active_mask(cx),
        "shfl" => warp::shuffle(cx),
        "vote" => warp::vote(cx),
        "match" => warp::match_lanes(cx),
        "redux" => warp::reduce(cx),
        "elect" => warp::elect(cx),

        "tex" | "tld4" => texture::fetch(cx),
        "txq" | "suq" => texture::query(cx),
        "istypep" => texture::is_of_type(cx),
        "suld" | "sust" | "sured" => surface::access(cx),

        "prefetch" | "prefetchu" | "applypriority" | "discard" => hints::cache(cx),
        "createpolicy" => hints::create_policy(cx),
        "griddepcontrol" | "pmevent" | "setmaxnreg" => hints::scheduling(cx),

        "tcgen05" | "clusterlaunchcontrol" => cx.needs(100, (8, 6)).and(Err(cx.unsupported())),
        _ => numeric::lower(cx),
    }
}

fn names_a_float(cx: &Context) -> bool {
    cx.instruction.modifiers.iter().any(|modifier| Type::named(modifier).is_some_and(Type::is_float))
}
