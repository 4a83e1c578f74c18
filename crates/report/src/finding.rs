//! What the checker reports.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What went wrong. The last few are warnings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// An access outside every allocation, shared array or stack frame.
    OutOfBounds,
    /// An access whose address is not a multiple of its size.
    Misaligned,
    /// An access to memory that was freed.
    UseAfterFree,
    /// A use of bytes that nothing wrote.
    Uninitialised,
    /// Unordered, conflicting accesses to shared memory.
    SharedRace,
    /// Unordered, conflicting accesses to global memory within one launch.
    GlobalRace,
    /// A race that the PTX memory model forbids, and that today's cards do not show.
    FormalRace,
    /// An asynchronous copy or product that is not waited for, or that lacks its proxy fence.
    AsyncHazard,
    /// Unordered, conflicting operations of streams or graphs.
    StreamRace,
    /// A warp operation that is used wrongly.
    Barrier,
    /// Threads that wait for ever.
    Deadlock,
    /// A texture or surface that is used wrongly.
    Texture,
    /// A kernel that ended in a trap, a failed assertion or a timeout.
    KernelFault,
    /// Code that the program wanted to run did not, or what was found in it is lost.
    Unchecked,
    /// A warning: memory that was never freed.
    Leak,
    /// A warning: an API call that failed.
    FailedCall,
    /// A warning: something that the manual forbids and the driver tolerates.
    Undocumented,
}

impl Kind {
    /// Every kind, findings first.
    pub const ALL: &[Self] = &[
        Self::OutOfBounds,
        Self::Misaligned,
        Self::UseAfterFree,
        Self::Uninitialised,
        Self::SharedRace,
        Self::GlobalRace,
        Self::FormalRace,
        Self::AsyncHazard,
        Self::StreamRace,
        Self::Barrier,
        Self::Deadlock,
        Self::Texture,
        Self::KernelFault,
        Self::Unchecked,
        Self::Leak,
        Self::FailedCall,
        Self::Undocumented,
    ];

    /// A warning does not change the exit status.
    pub fn is_warning(self) -> bool {
        self >= Self::Leak
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A line of a kernel's source, or of its PTX if it has no line information.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The path that the compiler recorded, or [`Place::PTX`].
    pub file: String,
    /// From 1.
    pub line: u32,
    /// The text of that line, if the file could be read.
    pub text: Option<String>,
    /// The instruction's line in the PTX.
    pub ptx_line: u32,
    /// The instruction.
    pub ptx_text: String,
}

impl Place {
    /// The file name of a place in PTX text.
    pub const PTX: &str = "<ptx>";
}

/// A further fact about a finding, such as the other side of a race.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    /// One sentence.
    pub message: String,
    /// The line that it is about.
    #[serde(flatten)]
    pub place: Option<Place>,
}

/// One bug, however many threads met it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// What went wrong.
    pub kind: Kind,
    /// One sentence.
    pub message: String,
    /// The kernel's name in the PTX.
    pub kernel: Option<String>,
    /// Where in the kernel.
    #[serde(flatten)]
    pub place: Option<Place>,
    /// `blockIdx` of the first thread that met it.
    pub block: Option<[u32; 3]>,
    /// `threadIdx` of that thread.
    pub thread: Option<[u32; 3]>,
    /// The allocation, the other side of a race, and so on.
    pub notes: Vec<Note>,
    /// What usually mends it.
    pub hint: Option<String>,
    /// How often it happened.
    pub count: u64,
}

impl Finding {
    /// A finding that happened once, outside any kernel.
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            kind,
            message,
            kernel: None,
            place: None,
            block: None,
            thread: None,
            notes: vec![],
            hint: None,
            count: 1,
        }
    }

    /// Names the kernel, by which a user can also suppress it.
    pub fn with_kernel(self, name: impl Into<String>) -> Self {
        Self { kernel: Some(name.into()), ..self }
    }

    /// Adds a note.
    pub fn with_note(self, message: impl Into<String>) -> Self {
        self.with_note_at(message, None)
    }

    /// Sets the hint.
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Adds a note about a line.
    pub fn with_note_at(mut self, message: impl Into<String>, place: Option<Place>) -> Self {
        self.notes.push(Note { message: message.into(), place });
        self
    }
}
