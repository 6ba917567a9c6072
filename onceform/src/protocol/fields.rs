//! The two rules about a form's fields that browser and server must agree on.

use super::FIELD_PREFIX;

/// A name that holds one of these is a CSRF token's or a captcha's.
const GENERATED_PARTS: &str = "csrf xsrf captcha authenticitytoken requestverificationtoken \
    turnstileresponse wpnonce";

/// A name that holds one of these is a secret's, however it is split into words.
const SECRET_PARTS: &str = "password passwd passphrase passcode secret token apikey privatekey \
    cardnum cardno creditcard ccnum cvc cvv securitycode verificationcode onetime iban accountnum";
/// These count only as whole words, so that "shipping" and "discard" don't.
const SECRET_WORDS: &str = "pwd pw pass pin card cc pan csc cvn otp totp mfa ssn";
/// The parts of an `autocomplete` attribute that name a secret.
const SECRET_HINTS: &str = "password one-time-code cc-";

/// Whether a field's value changes without the person, and so is no part of their intent: the
/// kit's own fields, and the well-known CSRF and captcha ones.
///
/// ```
/// use onceform::protocol::changes_by_itself;
///
/// assert!(changes_by_itself("g-recaptcha-response"));
/// assert!(!changes_by_itself("order_id"));
/// ```
pub fn changes_by_itself(name: &str) -> bool {
    name.starts_with(FIELD_PREFIX)
        || matches!(name, "_token" | "altcha")
        || holds(&letters(name), GENERATED_PARTS)
}

/// Whether a field must never be stored, or written back into a page. When in doubt, it is.
///
/// `input_type` and `autocomplete` are the input's attributes, or empty where they are not known.
///
/// ```
/// use onceform::protocol::is_secret;
///
/// assert!(is_secret("user[newPassword]", "text", "", "hunter2"));
/// assert!(is_secret("number", "text", "", "4242 4242 4242 4242"));
/// assert!(!is_secret("shipping", "text", "street-address", "1 Example Street"));
/// ```
pub fn is_secret(name: &str, input_type: &str, autocomplete: &str, value: &str) -> bool {
    let autocomplete = autocomplete.trim_ascii().to_ascii_lowercase();
    // On other controls, "off" only keeps a browser from restoring them after a reload.
    let is_typed = !holds(
        &input_type.to_ascii_lowercase(),
        "hidden checkbox radio select",
    );
    input_type.eq_ignore_ascii_case("password")
        || (autocomplete == "off" && is_typed)
        || holds(&autocomplete, SECRET_HINTS)
        || holds(&letters(name), SECRET_PARTS)
        || has_word(name, SECRET_WORDS)
        || is_card_number(value)
}

/// Whether a text holds one of these words. `str::contains` compiles to much more WASM.
pub(crate) fn holds(text: &str, parts: &str) -> bool {
    each(parts).any(|part| text.as_bytes().windows(part.len()).any(|it| it == part))
}

fn each(words: &str) -> impl Iterator<Item = &[u8]> {
    words.as_bytes().split(|&byte| byte == b' ')
}

/// A name in lower case, without its separators.
fn letters(name: &str) -> String {
    let letters = name.bytes().filter(u8::is_ascii_alphabetic);
    letters
        .map(|it| char::from(it.to_ascii_lowercase()))
        .collect()
}

/// Words end at a separator, at a digit, and where a capital follows a small letter.
fn has_word(name: &str, words: &str) -> bool {
    let is_one_word = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic()
            && b.is_ascii_alphabetic()
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    };
    let is_listed = |word: &[u8]| each(words).any(|listed| word.eq_ignore_ascii_case(listed));
    name.as_bytes().chunk_by(is_one_word).any(is_listed)
}

/// 13 to 19 digits, in groups or not, that pass Luhn's check. No issuer's start with 0 or 1, as
/// timestamps do.
fn is_card_number(value: &str) -> bool {
    let (mut count, mut sum, mut first) = (0, 0, 0);
    for byte in value.bytes().rev().filter(|byte| !b" -".contains(byte)) {
        let Some(digit) = char::from(byte).to_digit(10).filter(|_| count < 19) else {
            return false;
        };
        let weighted = digit << (count % 2);
        (count, sum, first) = (count + 1, sum + weighted / 10 + weighted % 10, digit);
    }
    count >= 13 && first >= 2 && sum % 10 == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_known_by_name_in_any_spelling() {
        for name in [
            "pin",
            "PIN",
            "card",
            "cardNumber",
            "payment[card]",
            "cvc",
            "CVV2",
            "New_Password",
            "reset_password_token",
            "api-key",
            "otp1",
        ] {
            assert!(is_secret(name, "", "", "1"), "{name}");
        }
        for name in ["shipping", "discard", "passengers", "company", "注文", ""] {
            assert!(!is_secret(name, "", "", "1"), "{name}");
        }
    }

    #[test]
    fn secrets_are_known_by_their_attributes() {
        for (kind, hint) in [
            ("PASSWORD", ""),
            ("text", " OFF "),
            ("text", "billing cc-exp"),
            ("tel", "one-time-code"),
        ] {
            assert!(is_secret("a", kind, hint, ""), "{kind} {hint}");
        }
        assert!(!is_secret("a", "hidden", "off", ""));
    }

    #[test]
    fn a_card_number_is_a_secret_under_any_name() {
        for value in ["4242424242424242", " 3782-822463-10005"] {
            assert!(is_secret("a", "", "", value), "{value}");
        }
        for value in ["4242424242424241", "1800000000000", "42", "4242x"] {
            assert!(!is_secret("a", "", "", value), "{value}");
        }
    }

    #[test]
    fn the_usual_csrf_and_captcha_fields_change_by_themselves() {
        for name in [
            "_csrf",
            "csrfmiddlewaretoken",
            "authenticity_token",
            "__RequestVerificationToken",
            "_token",
            "h-captcha-response",
            "cf-turnstile-response",
            "onceform_page",
        ] {
            assert!(changes_by_itself(name), "{name}");
        }
        assert!(!changes_by_itself("invite_token") && !changes_by_itself("alt_channel"));
    }
}
