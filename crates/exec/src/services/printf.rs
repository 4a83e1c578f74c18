//! Formats a kernel's `printf`: a C format string, and a buffer of naturally aligned arguments.

use std::ffi::{CString, c_char, c_int, c_longlong};

use crate::FaultKind;

/// Longer strings and wider fields are cut to this.
const MAX_FIELD: usize = 1 << 20;

/// Reads the byte at a generic address, as one thread sees it.
pub(crate) type ReadByte<'a> = dyn FnMut(u64) -> Result<u8, FaultKind> + 'a;

/// The bytes before the terminating zero, up to `limit`.
pub(crate) fn read_string(read: &mut ReadByte<'_>, address: u64, limit: usize) -> Result<Vec<u8>, FaultKind> {
    let bytes = (0..limit.min(MAX_FIELD) as u64).map(|index| read(address.wrapping_add(index)));
    bytes.take_while(|byte| !matches!(byte, Ok(0))).collect()
}

/// The text, and the number of arguments that it used, which is what `printf` returns on the card.
pub(crate) fn format(read: &mut ReadByte<'_>, format: u64, arguments: u64) -> Result<(Vec<u8>, u32), FaultKind> {
    let format = read_string(read, format, MAX_FIELD)?;
    let mut arguments = Arguments { read, next: arguments, used: 0 };
    let (mut text, mut rest) = (Vec::new(), &format[..]);
    while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
        text.extend_from_slice(&rest[..percent]);
        let directive = &rest[percent..];
        rest = &directive[1..];
        match Directive::parse(&mut rest, &mut arguments)?.render(&mut arguments)? {
            Some(field) => text.extend(field),
            None => text.extend_from_slice(&directive[..directive.len() - rest.len()]),
        }
    }
    text.extend_from_slice(rest);
    Ok((text, arguments.used))
}

struct Arguments<'a, 'b> {
    read: &'a mut ReadByte<'b>,
    next: u64,
    used: u32,
}

impl Arguments<'_, '_> {
    fn take(&mut self, size: u64) -> Result<u64, FaultKind> {
        let start = self.next.wrapping_add(size - 1) & !(size - 1);
        self.next = start.wrapping_add(size);
        self.used += 1;
        (0..size).try_fold(0, |value, index| Ok(value | u64::from((self.read)(start + index)?) << (8 * index)))
    }
}

/// `%[flags][width][.precision][length]conversion`
struct Directive {
    flags: String,
    width: c_int,
    /// Negative when absent, as C takes it.
    precision: c_int,
    integer_bits: u32,
    conversion: Option<u8>,
}

impl Directive {
    fn parse(rest: &mut &[u8], arguments: &mut Arguments<'_, '_>) -> Result<Self, FaultKind> {
        let flags = String::from_utf8_lossy(take_while(rest, b"-+ #0")).into_owned();
        let width = number(rest, arguments)?;
        let precision = if take_while(rest, b".").is_empty() { -1 } else { number(rest, arguments)? };
        let integer_bits = match take_while(rest, b"hljztL") {
            b"" => 32,
            b"h" => 16,
            b"hh" => 8,
            _ => 64,
        };
        Ok(Self { flags, width, precision, integer_bits, conversion: rest.split_off_first().copied() })
    }

    /// `None` for a conversion that the card does not know, which it prints as it stands.
    fn render(&self, arguments: &mut Arguments<'_, '_>) -> Result<Option<Vec<u8>>, FaultKind> {
        let Some(conversion) = self.conversion else { return Ok(None) };
        let value = match conversion {
            b'%' => return Ok(Some(vec![b'%'])),
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => {
                let spare_bits = 64 - self.integer_bits;
                let top = arguments.take(if spare_bits == 0 { 8 } else { 4 })? << spare_bits;
                let signed = matches!(conversion, b'd' | b'i');
                Value::Integer(if signed { top as i64 >> spare_bits } else { (top >> spare_bits) as i64 })
            }
            b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'a' | b'A' => Value::Float(f64::from_bits(arguments.take(8)?)),
            b'c' => return Ok(Some(self.pad(vec![arguments.take(4)? as u8]))),
            b'p' => {
                let pointer = arguments.take(8)?;
                let text = if pointer == 0 { "(nil)".into() } else { format!("{pointer:#x}") };
                return Ok(Some(self.pad(text.into())));
            }
            b's' => {
                let text = match arguments.take(8)? {
                    0 => b"(null)".to_vec(),
                    address => read_string(arguments.read, address, self.precision.try_into().unwrap_or(MAX_FIELD))?,
                };
                return Ok(Some(self.pad(text)));
            }
            _ => return Ok(None),
        };
        Ok(Some(self.render_number(conversion, value)))
    }

    /// The real driver also leaves numbers to the host's C library.
    fn render_number(&self, conversion: u8, value: Value) -> Vec<u8> {
        let length = if matches!(value, Value::Integer(_)) { "ll" } else { "" };
        let format = CString::new(format!("%{}*.*{length}{}", self.flags, conversion as char)).unwrap_or_default();
        // The largest double has 309 digits before the point.
        let mut text = vec![0; self.width.unsigned_abs() as usize + self.precision.max(0) as usize + 400];
        let (buffer, room) = (text.as_mut_ptr().cast::<c_char>(), text.len());
        // SAFETY: the format takes two ints and then the type of `value`, and `room` is the buffer's size.
        let written = unsafe {
            match value {
                Value::Integer(value) => {
                    libc::snprintf(buffer, room, format.as_ptr(), self.width, self.precision, value)
                }
                Value::Float(value) => libc::snprintf(buffer, room, format.as_ptr(), self.width, self.precision, value),
            }
        };
        text.truncate(written.max(0) as usize);
        text
    }

    fn pad(&self, text: Vec<u8>) -> Vec<u8> {
        let padding = vec![b' '; (self.width.unsigned_abs() as usize).saturating_sub(text.len())];
        if self.width < 0 || self.flags.contains('-') { [text, padding] } else { [padding, text] }.concat()
    }
}

#[derive(Clone, Copy)]
enum Value {
    Integer(c_longlong),
    Float(f64),
}

fn take_while<'a>(rest: &mut &'a [u8], allowed: &[u8]) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|byte| allowed.contains(byte)).count());
    taken
}

/// A width or precision: digits, or a star that takes an argument.
fn number(rest: &mut &[u8], arguments: &mut Arguments<'_, '_>) -> Result<c_int, FaultKind> {
    let limit = MAX_FIELD as c_int;
    if let Some(after_star) = rest.strip_prefix(b"*") {
        *rest = after_star;
        return Ok((arguments.take(4)? as c_int).clamp(-limit, limit));
    }
    Ok(take_while(rest, b"0123456789")
        .iter()
        .fold(0, |value, digit| (value * 10 + c_int::from(digit - b'0')).min(limit)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT_ADDRESS: u32 = 512;

    fn printed(format_text: &str, words: &[u32]) -> Result<(String, u32), FaultKind> {
        let mut memory = vec![0; 1024];
        memory[..format_text.len()].copy_from_slice(format_text.as_bytes());
        memory[256..][..words.len() * 4].copy_from_slice(bytemuck::cast_slice(words));
        memory[TEXT_ADDRESS as usize..][..5].copy_from_slice(b"texel");
        let mut read = |address: u64| memory.get(address as usize).copied().ok_or(FaultKind::Trap);
        format(&mut read, 0, 256).map(|(text, used)| (String::from_utf8(text).unwrap(), used))
    }

    #[test]
    fn integers_of_every_length() {
        let words = [-7i32 as u32, 0x1ff, 0xbeef, 0, 1, 2];
        assert_eq!(printed("%+5d|%hhu|%#x|%lld", &words), Ok(("   -7|255|0xbeef|8589934593".into(), 4)));
    }

    #[test]
    fn doubles_are_aligned_to_eight_bytes() {
        let high = (2.5f64.to_bits() >> 32) as u32;
        assert_eq!(printed("%c %*.2f %e", &[65, 6, 0, high, 0, high]), Ok(("A   2.50 2.500000e+00".into(), 4)));
    }

    #[test]
    fn strings_and_pointers() {
        let words = [TEXT_ADDRESS, 0, TEXT_ADDRESS, 0, 0, 0, 255, 0];
        assert_eq!(printed("%-7s|%.3s|%s|%p", &words).unwrap().0, "texel  |tex|(null)|0xff");
        assert_eq!(printed("%s", &[4096, 0]), Err(FaultKind::Trap));
    }

    #[test]
    fn unknown_directives_stand_as_they_are() {
        assert_eq!(printed("100%% %n %5y %", &[]), Ok(("100% %n %5y %".into(), 0)));
    }
}
