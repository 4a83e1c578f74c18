//! `doctor`.

use crate::{cardless, stdout, succeed};

#[test]
fn a_sound_machine_runs_the_kernel() {
    assert!(succeed(cardless().arg("doctor")).contains("ok      kernel     right results"));
}

#[test]
fn a_missing_llvm_is_only_slow() {
    let report = succeed(cardless().env("CARDLESS_LLVM", "/no/such/libLLVM.so").arg("doctor"));
    assert!(report.contains("slow    LLVM") && report.contains("with engine interpreter"), "{report}");
}

#[test]
fn a_bad_setting_is_named() {
    let output = cardless().env("CARDLESS_THREADS", "many").arg("doctor").output().unwrap();
    assert!(!output.status.success() && stdout(&output).contains("CARDLESS_THREADS is \"many\""));
}
