//! The slots that a cluster divides keys among.

pub(super) const SLOTS: u16 = 16384;

/// The slot of a key: that of its `{hash tag}` if it has one.
pub(super) fn slot_of(key: &[u8]) -> u16 {
    let tag = || {
        let rest = &key[key.iter().position(|&byte| byte == b'{')? + 1..];
        let length = rest.iter().position(|&byte| byte == b'}')?;
        (length > 0).then(|| &rest[..length])
    };
    crc16::State::<crc16::XMODEM>::calculate(tag().unwrap_or(key)) % SLOTS
}
