//! Reads a trial from form, multipart or JSON fields.

use std::{
    ops::RangeInclusive,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use axum::{
    Form,
    body::Bytes,
    extract::{DefaultBodyLimit, FromRequest, Multipart, Request},
    http::{HeaderValue, StatusCode, header::CONTENT_TYPE},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::answer::Refusal;

/// A multipart body is streamed, and anything else is held in memory.
pub const LARGEST_UPLOAD: usize = 128 << 20;
pub const LARGEST_TEXT: usize = 8 << 20;

const URL_ENCODED: &str = "application/x-www-form-urlencoded";
const OWN_FIELDS: [&str; 3] = ["trial", "delay_ms", "status"];

#[derive(Serialize, Deserialize)]
pub struct Trial {
    pub name: String,
    pub key: String,
    pub status: u16,
    delay: Duration,
    #[serde(skip)]
    worked: AtomicBool,
}

impl Trial {
    /// Stands for a handler's slow part.
    pub async fn work(&self) {
        self.worked.store(true, Relaxed);
        if !self.delay.is_zero() {
            tokio::time::sleep(self.delay).await;
        }
    }

    /// What a flow needs of it, which leaves out a name of any length.
    pub fn unnamed(&self) -> Self {
        Self {
            name: String::new(),
            key: self.key.clone(),
            worked: AtomicBool::new(false),
            ..*self
        }
    }

    pub fn has_worked(&self) -> bool {
        self.worked.load(Relaxed)
    }
}

/// A trial is any text, and this hash of it suits every database's columns and collations.
pub fn key_of(trial: &str) -> String {
    blake3::hash(trial.as_bytes()).to_string()
}

impl<S: Sync> FromRequest<S> for Trial {
    type Rejection = Refusal;

    async fn from_request(mut request: Request, _: &S) -> Result<Self, Refusal> {
        let kind = request
            .headers()
            .get(CONTENT_TYPE)
            .and_then(|kind| kind.to_str().ok());
        let kind = kind
            .and_then(|kind| kind.split(';').next())
            .unwrap_or_default();
        let kind = kind.trim().to_ascii_lowercase();
        let mut fields = Fields::default();
        if kind == "multipart/form-data" {
            fields.read_multipart(request).await?;
            return fields.into_trial();
        }
        DefaultBodyLimit::max(LARGEST_TEXT).apply(&mut request);
        if kind == URL_ENCODED {
            fields.read_form(request).await?;
        } else if kind == "application/json" || kind.ends_with("+json") {
            fields.read_json(request).await?;
        } else {
            return Err(Refusal::invalid(format!(
                "Set Content-Type to {URL_ENCODED}, multipart/form-data or application/json."
            )));
        }
        fields.into_trial()
    }
}

#[derive(Default)]
struct Fields {
    own: Vec<(String, String)>,
}

impl Fields {
    async fn read_form(&mut self, mut request: Request) -> Result<(), Refusal> {
        // axum knows the type in lower case only.
        request
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static(URL_ENCODED));
        let form = Form::<Vec<(String, String)>>::from_request(request, &()).await;
        for (name, value) in form
            .map_err(|error| unreadable(error.status(), "a form"))?
            .0
        {
            self.add(name, value)?;
        }
        Ok(())
    }

    async fn read_json(&mut self, request: Request) -> Result<(), Refusal> {
        let refuse = |status| unreadable(status, "a JSON object");
        let body = Bytes::from_request(request, &())
            .await
            .map_err(|error| refuse(error.status()))?;
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
        let object: Map<_, _> =
            serde_json::from_slice(body).map_err(|_| refuse(StatusCode::BAD_REQUEST))?;
        for (name, value) in object {
            match value {
                Value::Null => {}
                Value::String(text) => self.add(name, text)?,
                Value::Array(_) | Value::Object(_) if name == "trial" => {
                    return Err(Refusal::invalid("Send `trial` as text."));
                }
                other => self.add(name, other.to_string())?,
            }
        }
        Ok(())
    }

    async fn read_multipart(&mut self, request: Request) -> Result<(), Refusal> {
        let refuse = |status| unreadable(status, "a multipart form");
        let mut parts = Multipart::from_request(request, &())
            .await
            .map_err(|error| refuse(error.status()))?;
        while let Some(mut part) = parts
            .next_field()
            .await
            .map_err(|error| refuse(error.status()))?
        {
            let name = part.name().unwrap_or_default().to_owned();
            if !OWN_FIELDS.contains(&name.as_str()) {
                continue;
            }
            let mut text = Vec::new();
            while let Some(chunk) = part.chunk().await.map_err(|error| refuse(error.status()))? {
                if text.len() + chunk.len() > LARGEST_TEXT {
                    return Err(Refusal::TooLarge);
                }
                text.extend_from_slice(&chunk);
            }
            let not_text = |_| Refusal::invalid(format!("Send `{name}` as UTF-8 text."));
            let text = String::from_utf8(text).map_err(not_text)?;
            self.add(name, text)?;
        }
        Ok(())
    }

    fn add(&mut self, name: String, value: String) -> Result<(), Refusal> {
        if self.get(&name).is_some() {
            return Err(Refusal::invalid(format!("Send `{name}` only once.")));
        }
        if OWN_FIELDS.contains(&name.as_str()) {
            self.own.push((name, value));
        }
        Ok(())
    }

    fn get(&self, wanted: &str) -> Option<&str> {
        let (_, value) = self.own.iter().find(|(name, _)| name == wanted)?;
        Some(value)
    }

    /// A blank field, as a form sends for an empty box, takes the default.
    fn number(&self, name: &str, default: u16, range: RangeInclusive<u16>) -> Result<u16, Refusal> {
        let Some(text) = self
            .get(name)
            .map(str::trim)
            .filter(|text| !text.is_empty())
        else {
            return Ok(default);
        };
        let (least, most) = range.into_inner();
        let fits =
            |number: &f64| number.fract() == 0.0 && (least.into()..=most.into()).contains(number);
        let refusal = || {
            Refusal::invalid(format!(
                "Set `{name}` to a whole number from {least} to {most}."
            ))
        };
        Ok(text.parse().ok().filter(fits).ok_or_else(refusal)? as u16)
    }

    fn into_trial(self) -> Result<Trial, Refusal> {
        let name = self
            .get("trial")
            .ok_or(Refusal::invalid("Add the field `trial`, with any text."))?;
        Ok(Trial {
            worked: AtomicBool::new(false),
            name: name.to_owned(),
            key: key_of(name),
            status: self.number("status", 200, 200..=599)?,
            delay: Duration::from_millis(self.number("delay_ms", 0, 0..=30_000)?.into()),
        })
    }
}

fn unreadable(status: StatusCode, expected: &str) -> Refusal {
    match status {
        StatusCode::PAYLOAD_TOO_LARGE => Refusal::TooLarge,
        _ => Refusal::invalid(format!("The body isn't {expected}, or was cut short.")),
    }
}
