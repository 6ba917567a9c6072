//! Reads a quantity as people type it, on any keyboard.

pub const MAX_QUANTITY: i64 = 99;

/// The zero of each set of decimal digits in Unicode 17. One to nine follow it.
const ZEROS: [u32; 77] = [
    0x30, 0x660, 0x6F0, 0x7C0, 0x966, 0x9E6, 0xA66, 0xAE6, 0xB66, 0xBE6, 0xC66, 0xCE6, 0xD66,
    0xDE6, 0xE50, 0xED0, 0xF20, 0x1040, 0x1090, 0x17E0, 0x1810, 0x1946, 0x19D0, 0x1A80, 0x1A90,
    0x1B50, 0x1BB0, 0x1C40, 0x1C50, 0xA620, 0xA8D0, 0xA900, 0xA9D0, 0xA9F0, 0xAA50, 0xABF0, 0xFF10,
    0x104A0, 0x10D30, 0x10D40, 0x11066, 0x110F0, 0x11136, 0x111D0, 0x112F0, 0x11450, 0x114D0,
    0x11650, 0x116C0, 0x116D0, 0x116DA, 0x11730, 0x118E0, 0x11950, 0x11BF0, 0x11C50, 0x11D50,
    0x11DA0, 0x11DE0, 0x11F50, 0x16130, 0x16A60, 0x16AC0, 0x16B50, 0x16D70, 0x1CCF0, 0x1D7CE,
    0x1D7D8, 0x1D7E2, 0x1D7EC, 0x1D7F6, 0x1E140, 0x1E2F0, 0x1E4F0, 0x1E5F1, 0x1E950, 0x1FBF0,
];

/// Right-to-left keyboards put these invisible marks around a number.
const DIRECTION_MARKS: [char; 3] = ['\u{61C}', '\u{200E}', '\u{200F}'];

/// A typed quantity, if the shop sells that many.
pub fn parse_quantity(text: &str) -> Option<i64> {
    let text = text.trim_matches(|c: char| c.is_whitespace() || DIRECTION_MARKS.contains(&c));
    let quantity = text.chars().try_fold(0, |number, c| {
        Some(number * 10 + digit(c)?).filter(|&number| number <= MAX_QUANTITY)
    })?;
    (quantity > 0).then_some(quantity)
}

fn digit(c: char) -> Option<i64> {
    let mut offsets = ZEROS
        .iter()
        .filter_map(|&zero| u32::from(c).checked_sub(zero));
    offsets.find(|&offset| offset < 10).map(i64::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantity_is_a_whole_number_that_the_shop_sells() {
        assert_eq!(
            [" 2 ", "07", "99"].map(parse_quantity),
            [Some(2), Some(7), Some(99)]
        );
        for text in [
            "",
            "0",
            "-1",
            "100",
            "1.5",
            "1 2",
            "two",
            "99999999999999999999",
        ] {
            assert_eq!(parse_quantity(text), None, "{text}");
        }
    }

    #[test]
    fn the_decimal_digits_of_any_script_count() {
        for text in [
            "３９",
            "\u{3000}３9\u{3000}",
            "\u{200F}٣٩",
            "۳۹",
            "३९",
            "๓๙",
            "𞥓𞥙",
        ] {
            assert_eq!(parse_quantity(text), Some(39), "{text}");
        }
        for text in ["０", "１００", "²", "½", "３：", "／"] {
            assert_eq!(parse_quantity(text), None, "{text}");
        }
    }
}
