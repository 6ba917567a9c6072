//! What every page has around its content.

use leptos::prelude::*;
use onceform::Notice;

/// The pages that the masthead links to.
#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Shop,
    Orders,
    Lab,
}

#[component]
pub fn Frame(
    tab: Tab,
    /// Whether the lab is on.
    lab: bool,
    scripts: AnyView,
    children: Children,
) -> impl IntoView {
    let title = match tab {
        Tab::Shop => "Onceform shop",
        Tab::Orders => "Your orders at the Onceform shop",
        Tab::Lab => "Onceform lab",
    };
    let current = move |link| (tab == link).then_some("page");
    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <title>{title}</title>
                <link rel="icon" href="/favicon.svg" />
                <link rel="stylesheet" href="/pkg/shop.css" />
                {scripts}
            </head>
            <body>
                <header class="masthead">
                    <a class="brand" href="/">
                        <img src="/favicon.svg" alt="" width="28" height="28" />
                        "Onceform"
                    </a>
                    <nav aria-label="Site">
                        <a href="/" aria-current=current(Tab::Shop)>"Shop"</a>
                        <a href="/orders" aria-current=current(Tab::Orders)>"Orders"</a>
                        {lab.then(|| view! { <a href="/lab" aria-current=current(Tab::Lab)>"Lab"</a> })}
                    </nav>
                </header>
                <main>{children()}</main>
                <footer>"A demonstration of Onceform. The money isn't real, and nothing is delivered."</footer>
            </body>
        </html>
    }
}

#[component]
pub fn Intro(heading: &'static str, intro: &'static str) -> impl IntoView {
    view! {
        <div class="intro">
            <h1>{heading}</h1>
            <p>{intro}</p>
        </div>
    }
}

/// Puts a page of the kit's own, such as a refusal of a submit without a script, in the frame.
pub fn notice_page(notice: &Notice, lab: bool) -> String {
    let html = notice.html(&notice.words());
    let page = || {
        view! { <Frame tab=Tab::Shop lab scripts=().into_any()><div inner_html=html /></Frame> }
            .to_html()
    };
    Owner::new().with(page)
}
