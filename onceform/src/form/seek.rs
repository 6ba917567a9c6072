//! Lets the kit's elements hydrate although a browser extension has put its own before them.

use leptos::{
    attr::{Attribute, any_attribute::AnyAttribute},
    prelude::*,
    tachys::{
        hydration::Cursor,
        view::{Mountable, Position, PositionState, add_attr::AddAnyAttr},
    },
    wasm_bindgen::JsCast,
    web_sys::{Element, Node},
};

/// A view of nothing. Hydrating it skips ahead to the next sibling that matches this selector.
pub struct Seek(pub &'static str);

impl RenderHtml for Seek {
    type AsyncOutput = Self;
    type Owned = Self;

    const MIN_LENGTH: usize = 0;

    fn hydrate<const FROM_SERVER: bool>(self, cursor: &Cursor, position: &PositionState) -> Self {
        if let Position::NextChild | Position::NextChildAfterText = position.get() {
            let is_sought = |node: Node| {
                let element = node.dyn_ref::<Element>();
                element.is_some_and(|element| element.matches(self.0) == Ok(true))
            };
            let mut nodes = std::iter::successors(Some(cursor.current()), Node::next_sibling);
            if let Some(before) = nodes.find(|node| node.next_sibling().is_some_and(is_sought)) {
                cursor.set(before);
            }
        }
        self
    }

    fn to_html_with_buf(
        self,
        _: &mut String,
        _: &mut Position,
        _: bool,
        _: bool,
        _: Vec<AnyAttribute>,
    ) {
    }

    fn dry_resolve(&mut self) {}

    async fn resolve(self) -> Self {
        self
    }

    fn into_owned(self) -> Self {
        self
    }
}

impl Render for Seek {
    type State = Self;

    fn build(self) -> Self {
        self
    }

    fn rebuild(self, _: &mut Self) {}
}

impl Mountable for Seek {
    fn unmount(&mut self) {}

    fn mount(&mut self, _: &Element, _: Option<&Node>) {}

    fn insert_before_this(&self, _: &mut dyn Mountable) -> bool {
        false
    }

    fn elements(&self) -> Vec<Element> {
        Vec::new()
    }
}

impl AddAnyAttr for Seek {
    type Output<Added: Attribute> = Self;

    fn add_any_attr<Added: Attribute>(self, _: Added) -> Self {
        self
    }
}
