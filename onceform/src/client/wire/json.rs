//! Reads JSON. A browser has a parser already, and serde's would add a third to the download.

#[cfg(target_arch = "wasm32")]
pub use self::browser::{Json, decode_base64};
#[cfg(not(target_arch = "wasm32"))]
pub use self::native::{Json, decode_base64};

impl Json {
    /// The enum's variant that this names.
    pub fn variant<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        let name = self.text()?;
        T::deserialize(serde::de::value::StrDeserializer::<Unnamed>::new(&name)).ok()
    }
}

/// An error with no message, so that no code to format one is compiled.
#[derive(Debug)]
struct Unnamed;

impl serde::de::Error for Unnamed {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

impl std::fmt::Display for Unnamed {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("no such variant")
    }
}

impl std::error::Error for Unnamed {}

#[cfg(target_arch = "wasm32")]
mod browser {
    use wasm_bindgen::JsValue;

    use crate::client::browser::js::{
        byte_array, call, call_global, call_static, construct, get, items,
    };

    pub fn decode_base64(text: &str) -> Option<Vec<u8>> {
        let decoded = call_global("atob", text.into()).as_string()?;
        Some(decoded.chars().map(|byte| byte as u8).collect())
    }

    pub struct Json(JsValue);

    impl Json {
        /// Anything but JSON has no members.
        pub fn parse(bytes: &[u8]) -> Self {
            let text = call(
                &construct("TextDecoder", &[]),
                "decode",
                &[byte_array(bytes)],
            );
            Self(call_static("JSON", "parse", &text))
        }

        pub fn get(&self, name: &str) -> Self {
            Self(get(&self.0, name))
        }

        pub fn items(&self) -> Vec<Self> {
            items(&self.0).into_iter().map(Self).collect()
        }

        pub fn text(&self) -> Option<String> {
            self.0.as_string()
        }

        pub fn number(&self) -> Option<f64> {
            self.0.as_f64()
        }

        pub fn is_true(&self) -> bool {
            self.0 == JsValue::TRUE
        }
    }
}

/// For the tests that run the machine without a browser.
#[cfg(not(target_arch = "wasm32"))]
mod native {
    use base64::{Engine, prelude::BASE64_STANDARD};

    pub fn decode_base64(text: &str) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(text).ok()
    }

    pub struct Json(serde_json::Value);

    impl Json {
        pub fn parse(bytes: &[u8]) -> Self {
            Self(serde_json::from_slice(bytes).unwrap_or_default())
        }

        pub fn get(&self, name: &str) -> Self {
            Self(self.0[name].clone())
        }

        pub fn items(&self) -> Vec<Self> {
            let items = self.0.as_array().into_iter().flatten();
            items.cloned().map(Self).collect()
        }

        pub fn text(&self) -> Option<String> {
            self.0.as_str().map(str::to_owned)
        }

        pub fn number(&self) -> Option<f64> {
            self.0.as_f64()
        }

        pub fn is_true(&self) -> bool {
            self.0 == true
        }
    }
}
