//! A form's content: read from it, sent, kept, and put back.

use js_sys::{Array, JSON};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Element, Event, EventInit, FormData, UrlSearchParams};

use super::{
    Place,
    dom::{get, set, text},
};
use crate::{form::machine::Press, protocol::FIELD_PREFIX};

/// Fields that are never written to storage. A revealed password is known by its `autocomplete`.
const SECRET: &str = "[type=password],[autocomplete*=password i],[autocomplete*=one-time-code i],\
    [autocomplete*=cc-number i],[autocomplete*=cc-csc i]";

/// The content of one submission.
#[derive(Clone, Default)]
pub struct Fields {
    /// Names with their texts or files, in the form's order.
    pub entries: Vec<(String, JsValue)>,
    /// The name and value of the pressed button.
    pub button: String,
    /// Named as the form was read: a password may be revealed or removed before it is stored.
    pub secrets: Vec<String>,
}

impl Fields {
    pub fn read(place: &Place, submitter: Option<&Element>) -> Self {
        // The constructor that takes the submitter puts it where a native submit would.
        let arguments = Array::of2(
            &place.form,
            &submitter.map(JsValue::from).unwrap_or_default(),
        );
        let constructor = get(&js_sys::global(), "FormData");
        let data =
            js_sys::Reflect::construct(constructor.unchecked_ref::<js_sys::Function>(), &arguments);
        let mut fields = Self::from_pairs(&data.unwrap_or_else(|_| Array::new().into()));
        fields
            .entries
            .retain(|(name, _)| !name.starts_with(FIELD_PREFIX));
        fields.secrets = place
            .controls(SECRET)
            .iter()
            .map(|field| text(field, "name"))
            .collect();
        fields.button = submitter.map(Self::button_name).unwrap_or_default();
        fields
    }

    /// Empty for a button that adds nothing to the content.
    pub fn button_name(button: &Element) -> String {
        let name = text(button, "name");
        if name.is_empty() {
            name
        } else {
            [name, text(button, "value")].join("=")
        }
    }

    pub fn from_pairs(pairs: &JsValue) -> Self {
        let entry = |pair: JsValue| (text(&pair, "0"), get(&pair, "1"));
        Self {
            entries: Array::from(pairs).iter().map(entry).collect(),
            ..Self::default()
        }
    }

    fn pairs(&self, value_of: &dyn Fn(&str, &JsValue) -> Option<JsValue>) -> Array {
        let pairs = Array::new();
        for (name, value) in &self.entries {
            if let Some(value) = value_of(name, value) {
                pairs.push(&Array::of2(&name.into(), &value));
            }
        }
        pairs
    }

    pub fn press(&self) -> Press {
        let described = self.pairs(&|_, value| {
            let file = || Array::of2(&get(value, "name"), &get(value, "size")).into();
            Some(if value.is_string() {
                value.clone()
            } else {
                file()
            })
        });
        let content = JSON::stringify(&described)
            .map(String::from)
            .unwrap_or_default();
        Press {
            content,
            button: self.button.clone(),
        }
    }

    /// The pairs that may be written to storage.
    pub fn storable(&self) -> Array {
        self.pairs(&|name, value| {
            (value.is_string() && !self.secrets.iter().any(|secret| secret == name))
                .then(|| value.clone())
        })
    }

    pub fn form_data(&self) -> Result<FormData, JsValue> {
        let data = FormData::new()?;
        for (name, value) in &self.entries {
            match value.as_string() {
                Some(text) => data.append_with_str(name, &text)?,
                None => data.append_with_blob(name, value.unchecked_ref())?,
            }
        }
        Ok(data)
    }

    /// As in a native submit, a file counts by its name alone.
    pub fn url_encoded(&self) -> Result<String, JsValue> {
        let pairs = self.pairs(&|_, value| {
            Some(if value.is_string() {
                value.clone()
            } else {
                get(value, "name")
            })
        });
        Ok(UrlSearchParams::new_with_str_sequence_sequence(&pairs)?
            .to_string()
            .into())
    }

    /// Puts the content back into the form, and tells the app's bindings with `input` events.
    pub fn restore(&self, place: &Place) {
        let mut left = self.entries.clone();
        let mut take = |name: &str, wanted: Option<JsValue>| {
            let fits = |value: &JsValue| wanted.as_ref().is_none_or(|wanted| wanted == value);
            let found = left
                .iter()
                .position(|(other, value)| other == name && fits(value));
            found.map(|index| left.remove(index).1)
        };
        for control in place.controls(":is(input,select,textarea)[name]:enabled") {
            let name = text(&control, "name");
            let mut changed = false;
            let mut assign = |object: &JsValue, property: &str, value: JsValue| {
                if get(object, property) != value {
                    set(object, property, &value);
                    changed = true;
                }
            };
            match text(&control, "type").as_str() {
                "file" | "password" | "submit" | "image" | "button" | "reset" => {}
                // The page's own hidden values are newer, but they still have their turn.
                "hidden" => drop(take(&name, None)),
                "checkbox" | "radio" => {
                    assign(
                        &control,
                        "checked",
                        take(&name, Some(get(&control, "value"))).is_some().into(),
                    );
                }
                "select-multiple" => {
                    for option in Array::from(&get(&control, "options")).iter() {
                        assign(
                            &option,
                            "selected",
                            take(&name, Some(get(&option, "value"))).is_some().into(),
                        );
                    }
                }
                _ => {
                    if let Some(value) = take(&name, None) {
                        assign(&control, "value", value);
                    }
                }
            }
            let is_unpicked_radio =
                text(&control, "type") == "radio" && get(&control, "checked").is_falsy();
            if changed && !is_unpicked_radio {
                announce(&control);
            }
        }
    }
}

fn announce(control: &Element) {
    let bubbling = EventInit::new();
    bubbling.set_bubbles(true);
    for name in ["input", "change"] {
        if let Ok(event) = Event::new_with_event_init_dict(name, &bubbling) {
            let _ = control.dispatch_event(&event);
        }
    }
}
